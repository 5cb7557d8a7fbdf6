"""Pure functions of the tables. They compute every statistic, and draw nothing."""
