"""Which people, traits and variants take part."""
