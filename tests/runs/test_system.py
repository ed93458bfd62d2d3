def test_a_replica_has_its_own_keys_peaks_and_reservation(admitted_run, report, api, viewer):
    run = admitted_run(nodes=11, resources={"cpus": 0.1, "memory": "16Mi"})
    readings = [("system\tworker-1/cpu", step, value) for step, value in enumerate([0.5, 3, float("inf"), 1])]
    report(run, rank=1, points=[*readings, ("system\tworker-1/gpu0/use", 0, 9), ("worker-1/memory", 0, 1)])
    report(run, rank=10, points=[("system\tworker-10/memory", 0, 7)])
    client, address = api(viewer), f"/api/v1/runs/{run.pk}/system"

    found = client.get(address, {"replica": "worker-1"}).json()
    assert (found["keys"], found["peaks"]) == (["worker-1/cpu", "worker-1/gpu0/use"], {"cpu": 3})
    assert found["reserved"] == {"cpus": 0.1, "memory": 16 << 20, "gpus": 0, "gpu_type": None}
    first = client.get(address).json()
    assert (first["replica"], first["keys"]) == ("worker-0", [])
    assert client.get(address, {"replica": "worker-11"}).status_code == 404
