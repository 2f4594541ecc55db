"""`rerank`: the shortlist of `blend`, in the order that a learned ranker gives it."""
