/* A mock of PyTorch's TCPStore, on a thread of its own. It is as strict as the stricter of the two
 * real servers, and holds one key. Whatever would upset those ends the test. One at a time. */
#ifndef TESTS_LAUNCHERS_TORCH_STORE_H
#define TESTS_LAUNCHERS_TORCH_STORE_H

/* Listens on 127.0.0.1, at a port that the test has reserved. */
void torch_store_start(int port);
void torch_store_stop(void);

void torch_store_put(const char *key, const char *value);

/* A copy, valid until the next use; "" if the key is missing. */
const char *torch_store_value(const char *key);

/* How often it has been asked whether a key exists. */
int torch_store_checks(void);

#endif
