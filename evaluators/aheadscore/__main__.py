from aheadscore.cli import main

main()
