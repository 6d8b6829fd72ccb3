"""Phone systems in, verdicts out. It holds no decision logic, and needs Redis, not Ray."""
