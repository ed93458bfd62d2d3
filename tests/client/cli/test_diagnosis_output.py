def test_show_wait_and_follow_give_the_diagnosis(cli, server):
    code = "python -c 'import einops' 2>&1 | sed 's/named .*/named \u202eeinops/; /^Traceback/d'; exit 1"
    run = server.wait(server.launch(code), "failed")
    diagnosis = run["failure"]["diagnosis"]
    quoted = f"{diagnosis['lines'][-1]['number']} > ModuleNotFoundError: No module named \\u202eeinops"
    followed = cli("logs", "--follow", run["id"]).stderr
    for told in (cli("show", run["id"]).stdout, cli.refusal("wait", run["id"]), followed):
        assert "A Python module is missing." in told and f"worker-0 on {diagnosis['node']}" in told
        assert quoted in told and diagnosis["cure"] in told
