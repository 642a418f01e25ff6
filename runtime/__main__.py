from afterwit.runtime.cli import main

main()
