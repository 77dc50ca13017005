/* Where hosts and GPUs come from: -H, a host file, or this machine with a stand-in nvidia-smi. */
#include "tests/cli/scratch.h"

/* Keeps some columns of a table, all on one line. */
#define HOSTS_AND_GPUS " >plan && awk 'NR > 1 { printf \"%%s%%s \", $3, $6 }' plan"
#define GPUS " >plan && awk 'NR > 1 { printf \"%%s \", $6 }' plan"

static void write_nvidia_smi(const char *script) {
    command_run(0, "printf '#!/bin/sh\\n%%s\\n' '%s' >nvidia-smi; chmod +x nvidia-smi", script);
}

#define WITH_NVIDIA_SMI "unset CUDA_VISIBLE_DEVICES; PATH=$PWD:$PATH; "

static void every_form_of_host_file_reads_as_the_clean_one(void **state) {
    static const char *const files[] = {
        "a slots=2\\nb slots=1\\n",
        "a slots=2\\r\\nb slots=1\\r\\n",
        "a slots=2\\rb slots=1",
        "\\357\\273\\277a slots=2\\n\\357\\273\\277b slots=1\\n",
        "# rack 1\\n\\na slots=2 # new\\n  \\n#c slots=9\\nb slots=1#old\\n",
        "\\ta\\tslots=2\\t\\n  b   Slots =\\t1  \\n",
        "a:2\\nb:1\\n",
        "a\\nb\\nA\\n",
        "me@a slots=2 max_slots=8\\nb max-slots=1\\n",
        "a:2 binding=user:0,1 ifhn=a-ib\\nb user=me\\n",
        "c slots=0\\na:2\\nb\\n",
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        assert_prints(0, "a a b ", "printf '%s' >f; muster plan --hostfile f -n 3" HOSTS_AND_GPUS,
                      files[i]);
        assert_mentions(command_run(2, "muster plan --hostfile f -n 4"), "the hosts have 3;", 1);
    }
}

static void a_host_file_declares_gpus(void **state) {
    assert_prints(0, "a0 a1 b0 ",
                  "printf 'a gpus=2\\nb:4 gpus=1\\na gpus=2\\n' | "
                  "muster plan --hostfile /dev/stdin --role w:3,gpus=1" HOSTS_AND_GPUS);
}

static void a_mistake_is_reported_with_its_line(void **state) {
    static const char *const cases[][2] = {
        {"a\\n\\n# b\\nc slots=two\\n", "f, line 4: slots: \"two\" is not valid"},
        {"a\\r\\nb slot=2\\r\\n", "f, line 2: \"slot\" is not understood"},
        {"a 4", "line 1: \"4\" is not understood"},
        {"a:", "line 1: slots: \"\" is not valid"},
        {"a:-1", "line 1: slots: \"-1\" is not valid"},
        {"a slots=99999999999999999999", "from 0 to 1048576"},
        {"a gpus=0.5", "line 1: gpus: \"0.5\" is not valid"},
        {"a:2 slots=2", "line 1: slots is given twice"},
        {"a slots=4 max_slots=2", "line 1: slots=4 is more than max_slots=2"},
        {"a gpus=2\\na gpus=4", "line 2: \"a\" has 4 GPUs here and 2 before"},
        {"slots=2", "line 1: \"slots=2\" is not a host's name"},
        {"a,b", "line 1: \"a,b\" is not a host's name"},
        {"n[1-4]", "line 1: \"n[1-4]\" is not a host's name"},
        {"\\377\\376a\\000\\n\\000", "save it as UTF-8"},
        {"# none\\n", "f names no host"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_mentions(
            command_run(2, "printf '%s' >f; muster plan --hostfile f -n 1", cases[i][0]),
            cases[i][1], 1);
    assert_mentions(command_run(2, "muster plan --hostfile absent -n 1"), "No such file", 1);
    assert_mentions(command_run(2, "muster plan --hostfile . -n 1"), "Is a directory", 1);
}

static void a_host_list_takes_names_and_addresses(void **state) {
    assert_prints(
        0, "a a 127.0.0.1 ::1 ::1 ::1 ",
        "muster plan -H 'a:2, 127.0.0.1,[::1]:2,::1,' -n 6 --policy spread" HOSTS_AND_GPUS);
    assert_mentions(command_run(2, "muster plan -H a:2,b:x -n 1"), "-H, at \"b:x\": slots", 1);
    assert_mentions(command_run(2, "muster plan -H '' -n 1"), "-H names no host", 1);
}

static void workers_get_entries_of_the_visible_devices(void **state) {
    static const char *const cases[][2] = {
        {"3,1", "3 3 1 1 "},
        {"GPU-8932f937-d72c,GPU-0a", "GPU-8932f937-d72c GPU-8932f937-d72c GPU-0a GPU-0a "},
        {"MIG-GPU-89/1/2, MIG-c6d4", "MIG-GPU-89/1/2 MIG-GPU-89/1/2 MIG-c6d4 MIG-c6d4 "},
        {"0,2,-1,1", "0 0 2 2 "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_prints(0, cases[i][1],
                      "CUDA_VISIBLE_DEVICES='%s' muster plan --role w:4,gpus=0.5" GPUS,
                      cases[i][0]);
        assert_mentions(
            command_run(2, "CUDA_VISIBLE_DEVICES='%s' muster plan --role w:3,gpus=1", cases[i][0]),
            "this machine has 2;", 1);
    }
    assert_mentions(command_run(2, "CUDA_VISIBLE_DEVICES=1,1 muster plan --role w:2,gpus=1"),
                    "lists \"1\" twice", 1);
}

static void an_empty_list_of_visible_devices_means_none(void **state) {
    static const char *const lists[] = {"", "-1", "NoDevFiles"};
    write_nvidia_smi("echo 0");
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        assert_mentions(
            command_run(2, WITH_NVIDIA_SMI "CUDA_VISIBLE_DEVICES=%s muster plan --role w:1,gpus=1",
                        lists[i]),
            "this machine has 0;", 1);
}

static void nvidia_smi_is_asked_only_when_gpus_matter(void **state) {
    write_nvidia_smi("touch asked; seq 0 2");
    command_run(0, WITH_NVIDIA_SMI "muster plan -n 2 && [ ! -e asked ]");
    assert_prints(0, "0 1 2 ", WITH_NVIDIA_SMI "muster plan --role w:3,gpus=1" GPUS);
    assert_mentions(command_run(2, WITH_NVIDIA_SMI "muster plan --role w:1,avoid=gpu-hosts"),
                    "this machine is one", 1);
}

static void a_missing_or_broken_nvidia_smi_is_explained(void **state) {
    static const char *const cases[][2] = {
        {"echo no driver; exit 9", "nvidia-smi failed, saying \"no driver\""},
        {"echo No devices were found", "gave \"No devices were found\""},
        {"exec yes 0 2>/dev/null", "nvidia-smi failed"},
    };
    assert_mentions(
        command_run(2,
                    "unset CUDA_VISIBLE_DEVICES; PATH=$MUSTER_BIN muster plan --role w:1,gpus=1"),
        "this machine has 0;", 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_nvidia_smi(cases[i][0]);
        assert_mentions(command_run(2, WITH_NVIDIA_SMI "muster plan --role w:1,gpus=1"),
                        cases[i][1], 1);
    }
}

static void this_machine_s_cpus_may_be_oversubscribed(void **state) {
    assert_mentions(command_run(0, "muster plan --role w:100,cpus=1000"), "localhost", 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_form_of_host_file_reads_as_the_clean_one),
        scratch_test(a_host_file_declares_gpus),
        scratch_test(a_mistake_is_reported_with_its_line),
        scratch_test(a_host_list_takes_names_and_addresses),
        scratch_test(workers_get_entries_of_the_visible_devices),
        scratch_test(an_empty_list_of_visible_devices_means_none),
        scratch_test(nvidia_smi_is_asked_only_when_gpus_matter),
        scratch_test(a_missing_or_broken_nvidia_smi_is_explained),
        scratch_test(this_machine_s_cpus_may_be_oversubscribed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
