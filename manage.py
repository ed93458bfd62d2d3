#!/usr/bin/env python
from runyard_server.manage import main

if __name__ == "__main__":
    main()
