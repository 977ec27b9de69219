"""What has been spent, what is left, and going on when a quota resets."""
