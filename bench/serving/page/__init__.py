"""`report`: one HTML page for a person who decides."""
