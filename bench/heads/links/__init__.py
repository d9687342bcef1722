"""Links: how linear scores become class probabilities, and the loss that trains them."""
