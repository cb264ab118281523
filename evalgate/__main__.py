from evalgate.cli.app import main

main()
