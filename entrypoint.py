"""Where the container action and the host action start."""

from evalgate.action.main import main

if __name__ == "__main__":
    main()
