from mirror_perception.cli.main import main

main()
