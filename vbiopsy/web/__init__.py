"""The explorer's server and page. It passes questions to a workflow, and holds no logic of its own."""
