from monitor.ingest.reading import Reading
import hashlib


def digest_of(reading):
    return hashlib.sha256(reading.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


def reading_digests(config, model):
    digests = {}
    for role, source in model.sources:
        digests.setdefault(f"{role}: {source.name}", []).append(
            digest_of(Reading.of(config, model, role, source))
        )
    return digests
