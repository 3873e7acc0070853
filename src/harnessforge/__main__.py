from harnessforge.cli import main

main()
