"""One trainer for fine-tuning and pre-training, on one device or many."""
