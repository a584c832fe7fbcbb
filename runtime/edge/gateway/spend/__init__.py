"""Count what each model call costs, and keep the budgets."""
