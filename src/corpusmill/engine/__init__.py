"""Plans a recipe as tasks and runs them. It knows no particular step."""
