import sys

from algebra_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())
