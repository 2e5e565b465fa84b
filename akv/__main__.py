from akv.cli import main

main()
