"""Where the container action and the host action start."""

from evalgate.app.action.main import main

if __name__ == "__main__":
    main()
