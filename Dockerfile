FROM python:3.13-slim-trixie

# git serves `missing_baseline: run` and corpora in other repositories. The workspace is another user's.
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* /usr/share/doc/git \
    && git config --system --add safe.directory '*'

# evalgate has an environment of its own, so that `setup` cannot change what it depends on.
COPY requirements/base.txt requirements/langsmith.txt requirements/redis.txt /opt/evalgate/
RUN cd /opt/evalgate \
    && python -m venv --without-pip env \
    && python -m pip --python env/bin/python install --quiet --no-cache-dir --no-compile --no-deps \
        --disable-pip-version-check -r base.txt -r langsmith.txt -r redis.txt \
    && echo /opt/evalgate > env/lib/python3.13/site-packages/evalgate.pth

COPY entrypoint.py /opt/evalgate/
COPY evalgate /opt/evalgate/evalgate

# No shell in between: it would drop INPUT_GITHUB-TOKEN, and not pass signals on.
ENTRYPOINT ["/opt/evalgate/env/bin/python", "-I", "/opt/evalgate/entrypoint.py"]
