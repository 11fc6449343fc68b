"""Decision trees: growing them, forests of them, and routing rows through them."""
