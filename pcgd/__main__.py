from pcgd.cli import main

main()
