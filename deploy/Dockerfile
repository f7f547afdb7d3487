# dv serve, with the ports and variables of TensorFlow Serving's image. From dv's folder:
#   docker build -f deploy/Dockerfile -t dv-serve .
# This file has not been tested with a container engine.

FROM debian:12 AS build
COPY . /src
WORKDIR /src
RUN scripts/dv serve --version
# The two programs, with every library that they need except the C and C++ runtimes.
RUN mkdir -p /opt/dv/bin /opt/dv/lib && cp build/bin/dv build/bin/dv-serve /opt/dv/bin && \
    ldd /opt/dv/bin/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|gcc_s|stdc\+\+)\.so/ { print $3 }' | \
    sort -u | xargs cp -Lt /opt/dv/lib

FROM debian:12-slim
COPY --from=build /opt/dv /opt/dv
RUN echo /opt/dv/lib > /etc/ld.so.conf.d/dv.conf && ldconfig && useradd --uid 10001 --create-home dv
USER 10001
ENV PATH=/opt/dv/bin:$PATH HOME=/home/dv MODEL_BASE_PATH=/models MODEL_NAME=model
EXPOSE 8500 8501
ENTRYPOINT ["sh", "-c", "exec dv serve --port=8500 --rest_api_port=8501 --model_name=\"$MODEL_NAME\" --model_base_path=\"$MODEL_BASE_PATH/$MODEL_NAME\" \"$@\"", "dv"]
