"""One file an experiment. Each defines get_config(), and may define EXPERIMENT."""
