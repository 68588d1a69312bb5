from pcgd.report.cli import main

main()
