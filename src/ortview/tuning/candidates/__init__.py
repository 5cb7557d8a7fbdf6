"""The changes that `tune` can try: what each touches, and how it is made."""
