from simworld.cli.main import main

raise SystemExit(main())
