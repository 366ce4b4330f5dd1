"""The server is killed during pushes, and runs are killed as they load them. Each accepted row counts once."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.faults.campaign import SEED, size
from tests.faults.children import Child
from tests.faults.incident import NOW
from tests.faults.test_servers import serving

CLIENTS, BATCH = 3, 20


def batch(number):
    """Odd ones have no ids, and only their key tells them apart."""
    rows = [{"timestamp": "2026-03-01T12:00", "score": 0.9, "label": 1} for _ in range(BATCH)]
    return rows if number % 2 else [row | {"id": f"{number}-{place}"} for place, row in enumerate(rows)]


def post(web, number):
    headers = {"Authorization": "Bearer a-long-token", "Idempotency-Key": f"batch-{number}"}
    assert web.post("/v1/models/fraud/predictions", json=batch(number), headers=headers).status_code == 202


def test_no_accepted_row_is_lost_or_doubled(each_site):
    site, chance, numbers = each_site, random.Random(SEED), itertools.count()
    site.configure(predictions=[], top={"serve": {"token": "a-long-token"}, "schedule": "0 0 1 1 *"})
    site.run(NOW[0], code=None)
    accepted, unanswered = [], []

    def keep_pushing(web, enough, wanted):
        while True:
            try:
                post(web, number := next(numbers))
            except httpx.TransportError:
                return number
            accepted.append(number)
            if len(accepted) >= wanted:
                enough.set()

    for kills_left in reversed(range(size(2, 12))):
        with serving(site) as server:
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as web, ThreadPoolExecutor(CLIENTS) as pool:
                # Some were kept before the kill and some not. A client cannot tell, and sends them all again.
                for number in unanswered:
                    post(web, number)
                accepted += unanswered
                if not kills_left:
                    break
                enough, wanted = threading.Event(), len(accepted) + chance.randint(20, 60)
                clients = [pool.submit(keep_pushing, web, enough, wanted) for _ in range(CLIENTS)]
                run = Child(site, "run", "--now", NOW[0])
                run.reach(chance.choice(["ingest", "judging", "delivery"]))
                run.kill()
                enough.wait(120)
                server.kill()
                unanswered = [client.result() for client in clients]
    site.run(NOW[0], code=None)
    assert len(accepted) == next(numbers) > 20
    assert site.counts() == {"2026-03-01": (BATCH * len(accepted), 0, 0, 0)}
