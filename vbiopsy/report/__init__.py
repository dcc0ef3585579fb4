"""The kit that every page is made with: blocks, plots, tables and words."""
