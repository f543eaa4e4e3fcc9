from veritrait.cli import main

main()
