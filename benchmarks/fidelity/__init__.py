"""How well each method agrees with shuffling real rows, on models that this benchmark trains."""
