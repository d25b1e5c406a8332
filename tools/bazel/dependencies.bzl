"""ksim's libraries, under the labels that other Bazel projects use for them."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":installed_library.bzl", "installed_library")

_ABSEIL = {
    "base": ["core_headers", "config", "no_destructor"],
    "cleanup": ["cleanup"],
    "container": ["inlined_vector"],
    "functional": ["any_invocable", "function_ref", "overload"],
    "log": ["absl_check"],
    "status": ["status", "statusor"],
    "strings": ["strings", "cord"],
    "time": ["time"],
    "types": ["span"],
}

# Asio, and the parts of Boost that it includes.
_ASIO = ["asio", "assert", "assert.hpp", "cerrno.hpp", "config", "config.hpp", "cstdint.hpp", "exception", "system", "throw_exception.hpp", "version.hpp"]

_LIBRARIES = {
    "boost": (["boost/config", "boost/config.hpp", "boost/context", "boost/cstdint.hpp", "boost/detail/workaround.hpp"], {":context": ["-lboost_context"]}),
    "boost_asio": (["boost/" + name for name in _ASIO], {":asio": []}),
    "cli11": (["CLI"], {":cli11": []}),
    "com_github_google_benchmark": (["benchmark"], {":benchmark": ["benchmark"]}),
    "com_google_absl": (["absl"], {
        "absl/{}:{}".format(package, name): ["absl_" + name]
        for package, names in _ABSEIL.items()
        for name in names
    }),
    "com_google_googletest": (["gmock", "gtest"], {":gtest": ["gmock"], ":gtest_main": ["gmock_main"]}),
    "crc32c": (["crc32c"], {":crc32c": ["-lcrc32c"]}),
    "fmt": (["fmt"], {":fmt": ["fmt"]}),
    "librdkafka": (["librdkafka"], {":librdkafka": ["-lrdkafka"]}),
    "lz4": (["lz4frame.h"], {":lz4_frame": ["liblz4"]}),
    "nlohmann_json": (["nlohmann"], {":json": []}),
    "re2": (["re2"], {":re2": ["-lre2"]}),
    "rocksdb": (["rocksdb"], {":rocksdb": ["-lrocksdb"]}),
    "snappy": (["snappy.h", "snappy-stubs-public.h"], {":snappy": ["-lsnappy"]}),
    "zlib": (["zconf.h", "zlib.h"], {":zlib": ["zlib"]}),
    "zstd": (["zstd.h", "zstd_errors.h"], {":zstd": ["libzstd"]}),
}

# buildifier: disable=unnamed-macro
def ksim_dependencies():
    """Defines each library that the workspace has not defined already."""
    for name, (headers, targets) in _LIBRARIES.items():
        maybe(installed_library, name = name, headers = headers, targets = targets)
