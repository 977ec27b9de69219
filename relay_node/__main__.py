from relay_node.cli import main

main()
