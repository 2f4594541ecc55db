"""The libraries' own pretrained models, behind one interface."""
