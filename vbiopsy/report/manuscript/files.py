"""The names of a paper's files. A command checks them before it loads what writes them."""

CHARACTERISTICS_FILE = "characteristics.csv"
CHECKLIST_FILE = "clear_checklist.csv"
FIGURES = "figures/"
PAPER_OUTPUTS = (CHARACTERISTICS_FILE, CHECKLIST_FILE, FIGURES)
