"""Downloads: BundleRec, the Amazon metadata behind it, and product images."""
