"""From files to datasets, and from datasets to what a method may train on."""
