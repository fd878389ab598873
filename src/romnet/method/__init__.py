"""ROM-nets on arrays and the `Physics` protocol. Knows nothing of stress or temperature."""
