"""What varies from one case to the next: named blocks, their checks and their samplers."""
