#include "rpc/service/schema.h"

#include <stdlib.h>
#include <string.h>

#include "proto/schema.pb-c.h"
#include "rpc/base/arguments.h"
#include "rpc/service/codec.h"

typedef struct entry {
    mu_schema_file file;
    Mu__Schema__File *contents;
} entry;

struct mu_schema {
    Mu__Schema__Set *set;
    size_t count;
    entry entries[];
};

static muster_status read_files(mu_schema *schema, mu_error *error) {
    for (; schema->count < schema->set->n_files; schema->count++) {
        ProtobufCBinaryData packed = schema->set->files[schema->count];
        Mu__Schema__File *file =
            mu_codec_unpack(&mu__schema__file__descriptor, packed.data, packed.len, error);
        if (!file)
            return error->status;
        schema->entries[schema->count] =
            (entry){{file->name, packed.data, packed.len, file->imports, file->n_imports}, file};
    }
    for (const entry *at = schema->entries; at < schema->entries + schema->count; at++)
        for (size_t i = 0; i < at->file.import_count; i++)
            if (!mu_schema_find_file(schema, at->file.imports[i]))
                return mu_error_set(error, MUSTER_INVALID,
                                    "it lacks \"%s\"; give protoc --include_imports",
                                    at->file.imports[i]);
    return MUSTER_OK;
}

mu_schema *mu_schema_new(const muster_schema *source, mu_error *error) {
    if (mu_reserved_check(source->reserved, mu_countof(source->reserved), error))
        return NULL;
    Mu__Schema__Set *set = mu_codec_unpack(&mu__schema__set__descriptor, source->bytes,
                                           source->bytes ? source->size : 0, error);
    mu_schema *schema = set ? malloc(sizeof *schema + set->n_files * sizeof(entry)) : NULL;
    if (schema) {
        *schema = (mu_schema){.set = set};
        if (read_files(schema, error) == MUSTER_OK)
            return schema;
        mu_schema_free(schema);
    } else if (set) {
        mu_codec_free(set);
        mu_error_no_memory(error);
    }
    mu_error_wrap(error, "the schema cannot be read as a FileDescriptorSet");
    return NULL;
}

void mu_schema_free(mu_schema *schema) {
    if (!schema)
        return;
    for (size_t i = 0; i < schema->count; i++)
        mu_codec_free(schema->entries[i].contents);
    mu_codec_free(schema->set);
    free(schema);
}

const mu_schema_file *mu_schema_find_file(const mu_schema *schema, const char *name) {
    for (size_t i = 0; schema && i < schema->count; i++)
        if (strcmp(schema->entries[i].file.name, name) == 0)
            return &schema->entries[i].file;
    return NULL;
}

/* What follows "SCOPE." in the symbol; "" if it is the scope itself; NULL if it lies elsewhere. */
static const char *within(const char *scope, const char *symbol) {
    size_t size = strlen(scope);
    if (strncmp(symbol, scope, size) != 0)
        return NULL;
    const char *rest = symbol + size;
    return !*rest ? rest : rest[0] == '.' && rest[1] ? rest + 1 : NULL;
}

static const char *within_package(const Mu__Schema__File *file, const char *symbol) {
    return symbol && file->package && *file->package ? within(file->package, symbol) : symbol;
}

static bool among_members(Mu__Schema__Member *const *members, size_t count, const char *symbol) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(members[i]->name, symbol) == 0)
            return true;
    return false;
}

/* As in C, a value belongs to the scope that holds its enumeration. */
static bool among_enumerations(Mu__Schema__Enumeration *const *enumerations, size_t count,
                               const char *symbol) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(enumerations[i]->name, symbol) == 0 ||
            among_members(enumerations[i]->values, enumerations[i]->n_values, symbol))
            return true;
    return false;
}

static bool among_messages(Mu__Schema__Message *const *messages, size_t count, const char *symbol) {
    for (size_t i = 0; i < count; i++) {
        const Mu__Schema__Message *message = messages[i];
        const char *rest = within(message->name, symbol);
        if (rest)
            return !*rest || among_members(message->fields, message->n_fields, rest) ||
                   among_members(message->oneofs, message->n_oneofs, rest) ||
                   among_members(message->extensions, message->n_extensions, rest) ||
                   among_enumerations(message->enumerations, message->n_enumerations, rest) ||
                   among_messages(message->messages, message->n_messages, rest);
    }
    return false;
}

static const Mu__Schema__Method *find_method(const Mu__Schema__Service *service, const char *name) {
    for (size_t i = 0; i < service->n_methods; i++)
        if (strcmp(service->methods[i]->name, name) == 0)
            return service->methods[i];
    return NULL;
}

static bool among_services(Mu__Schema__Service *const *services, size_t count, const char *symbol) {
    for (size_t i = 0; i < count; i++) {
        const char *rest = within(services[i]->name, symbol);
        if (rest)
            return !*rest || find_method(services[i], rest);
    }
    return false;
}

const mu_schema_file *mu_schema_find_symbol(const mu_schema *schema, const char *symbol) {
    for (size_t i = 0; schema && i < schema->count; i++) {
        const Mu__Schema__File *file = schema->entries[i].contents;
        const char *rest = within_package(file, symbol);
        if (rest && (among_services(file->services, file->n_services, rest) ||
                     among_messages(file->messages, file->n_messages, rest) ||
                     among_enumerations(file->enumerations, file->n_enumerations, rest) ||
                     among_members(file->extensions, file->n_extensions, rest)))
            return &schema->entries[i].file;
    }
    return NULL;
}

static const Mu__Schema__Service *find_service(const mu_schema *schema, const char *name) {
    for (size_t i = 0; i < schema->count; i++) {
        const Mu__Schema__File *file = schema->entries[i].contents;
        const char *rest = within_package(file, name);
        for (size_t j = 0; rest && j < file->n_services; j++)
            if (strcmp(file->services[j]->name, rest) == 0)
                return file->services[j];
    }
    return NULL;
}

muster_status mu_schema_check_method(const mu_schema *schema, const char *service,
                                     const char *method, mu_error *error) {
    const Mu__Schema__Service *owner = find_service(schema, service);
    const Mu__Schema__Method *found = owner ? find_method(owner, method) : NULL;
    if (!found)
        return mu_error_set(error, MUSTER_INVALID,
                            "the schema lacks its method %s; give that of the file which declares "
                            "the service",
                            method);
    if (found->client_streaming || found->server_streaming)
        return mu_error_set(error, MUSTER_INVALID,
                            "its method %s streams, and only unary methods can be served; drop "
                            "`stream`, or leave the method NULL",
                            method);
    return MUSTER_OK;
}
