"""Every figure names its device and driver."""

import accy


def pytest_report_header():
    return [f"{d}: {d.name}, driver {d.driver}" for d in accy.devices() if d.kind != "cpu"]


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["devices"] = pytest_report_header()
