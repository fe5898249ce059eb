"""Plain data: network shapes, weights, column schemas, and the file that holds them."""
