"""From texts and tables to the arrays that learners and strategies read."""
