"""Arrays, frames and formulas become one validated, named design."""
