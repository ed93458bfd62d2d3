import sys

if __name__ == "__main__":
    if sys.argv[1:] == ["stage"]:
        from runyard.agent.staging.main import main
    else:
        from runyard.agent.replica import main
    main()
