"""The `best` preset's model: heads on several encoders, and a transformer that is fine-tuned on what they say."""
