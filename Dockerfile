FROM python:3.13-slim-trixie

# git and git-lfs serve the base commit and corpora in other repositories. They are unpacked, not installed,
# which spares Perl and the translations. The workspace is another user's.
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends libcurl3t64-gnutls libexpat1 libpcre2-8-0 \
    && cd /tmp && apt-get download -qq git git-lfs \
    && dpkg-deb --fsys-tarfile git_*.deb | tar -xC / ./usr/bin ./usr/lib/git-core ./usr/share/git-core \
    && dpkg-deb --fsys-tarfile git-lfs_*.deb | tar -xC / ./usr/bin \
    && cd /usr/lib/git-core \
    && rm -f scalar git-daemon git-shell git-imap-send git-http-backend git-http-fetch git-http-push \
        /usr/bin/scalar /usr/bin/git-shell \
    && apt-get clean && rm -rf /tmp/git*.deb /var/lib/apt/lists/* \
    && git config --system --add safe.directory '*' && git lfs install --system --skip-repo

# evalgate has an environment of its own, so that `setup` cannot change what it depends on.
COPY requirements /opt/evalgate/requirements
# An image that is built in every job skips the bytecode. The published one has it.
ARG BYTECODE=--no-compile
RUN cd /opt/evalgate/requirements \
    && python install.py ../env --no-cache-dir "$BYTECODE" -r base.txt -r langsmith.txt -r redis.txt \
    && cd .. && rm -rf /root/.cache \
    && echo /opt/evalgate > env/lib/python3.13/site-packages/evalgate.pth

COPY entrypoint.py /opt/evalgate/
COPY evalgate /opt/evalgate/evalgate

ENV EVALGATE_IN_CONTAINER=1

# No shell in between: it would drop INPUT_GITHUB-TOKEN, and not pass signals on.
ENTRYPOINT ["/opt/evalgate/env/bin/python", "-I", "/opt/evalgate/entrypoint.py"]
