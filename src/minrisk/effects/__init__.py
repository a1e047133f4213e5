"""Models of what each action does to the class: P(class | x, action)."""
