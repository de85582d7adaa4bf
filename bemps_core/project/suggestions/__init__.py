"""A machine's labels in a project. They never vote, spend the budget, count as truth or take a row out of the pool."""
