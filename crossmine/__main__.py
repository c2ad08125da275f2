from crossmine.cli import main

main(prog_name="crossmine")
