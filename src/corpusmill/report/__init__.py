"""What a finished corpus says about itself."""
