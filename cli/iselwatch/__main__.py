from iselwatch.main import main

main()
