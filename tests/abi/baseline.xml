<abi-corpus version="2.1">
<elf-function-symbols>
<elf-symbol name="luaopen_wakeful" type="func-type" is-defined="yes" />
<elf-symbol name="uses_constants" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_address" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_allocator" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_atomic_waker" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_command" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_context" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_factory" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_future" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_future_vtable" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_host_type" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_job" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_local_pool_config" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_local_set_config" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_lua_api" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_lua_call_options" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_lua_config" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_lua_function" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_metrics" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_park_hooks" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_python_api" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_runtime_config" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_socket_options" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_spawn_options" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_task_hooks" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_task_info" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_tick_report" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_tls_config" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_tls_identity" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_value" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_waiter" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_waker" type="func-type" is-defined="yes" />
<elf-symbol name="uses_wk_waker_vtable" type="func-type" is-defined="yes" />
<elf-symbol name="wk_alloc" type="func-type" is-defined="yes" />
<elf-symbol name="wk_atomic_waker_clear" type="func-type" is-defined="yes" />
<elf-symbol name="wk_atomic_waker_register" type="func-type" is-defined="yes" />
<elf-symbol name="wk_atomic_waker_wake" type="func-type" is-defined="yes" />
<elf-symbol name="wk_block_on" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bool" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_call" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_from_value" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_get" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_local_set" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_mutex" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_to_value" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bound_type" type="func-type" is-defined="yes" />
<elf-symbol name="wk_broadcast_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_broadcast_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_broadcast_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_broadcast_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_broadcast_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_broadcast_subscribe" type="func-type" is-defined="yes" />
<elf-symbol name="wk_bytes" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_capacity" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_from_value" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_is_closed" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_is_local" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_leave" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_length" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_poll_recv" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_poll_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_recv" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_recv_blocking" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_release_sender" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_retain_sender" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_send_blocking" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_to_value" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_try_recv" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_try_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_channel_visit" type="func-type" is-defined="yes" />
<elf-symbol name="wk_clock_advance" type="func-type" is-defined="yes" />
<elf-symbol name="wk_clock_set_mode" type="func-type" is-defined="yes" />
<elf-symbol name="wk_context_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_coop_proceed" type="func-type" is-defined="yes" />
<elf-symbol name="wk_coop_spend" type="func-type" is-defined="yes" />
<elf-symbol name="wk_deadline" type="func-type" is-defined="yes" />
<elf-symbol name="wk_dns_resolve" type="func-type" is-defined="yes" />
<elf-symbol name="wk_dns_reverse" type="func-type" is-defined="yes" />
<elf-symbol name="wk_duration_from_seconds" type="func-type" is-defined="yes" />
<elf-symbol name="wk_error" type="func-type" is-defined="yes" />
<elf-symbol name="wk_error_cause" type="func-type" is-defined="yes" />
<elf-symbol name="wk_error_message" type="func-type" is-defined="yes" />
<elf-symbol name="wk_error_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_error_status" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fail" type="func-type" is-defined="yes" />
<elf-symbol name="wk_failed" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fd_ready" type="func-type" is-defined="yes" />
<elf-symbol name="wk_float" type="func-type" is-defined="yes" />
<elf-symbol name="wk_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_list" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_make_directory" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_make_temporary_directory" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_open" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_read" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_read_link" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_real_path" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_remove" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_rename" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_set_permissions" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_stat" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_symlink" type="func-type" is-defined="yes" />
<elf-symbol name="wk_fs_write" type="func-type" is-defined="yes" />
<elf-symbol name="wk_future_cancel" type="func-type" is-defined="yes" />
<elf-symbol name="wk_future_drop" type="func-type" is-defined="yes" />
<elf-symbol name="wk_future_is_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_future_poll" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_block_on" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_current" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_dump" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_enter" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_holds_core" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_interrupt" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_is_closed" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_leave" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_metrics" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_random" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_handle_visit_tasks" type="func-type" is-defined="yes" />
<elf-symbol name="wk_host" type="func-type" is-defined="yes" />
<elf-symbol name="wk_integer" type="func-type" is-defined="yes" />
<elf-symbol name="wk_interval_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_interval_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_interval_poll" type="func-type" is-defined="yes" />
<elf-symbol name="wk_interval_reset" type="func-type" is-defined="yes" />
<elf-symbol name="wk_interval_tick" type="func-type" is-defined="yes" />
<elf-symbol name="wk_io_clear" type="func-type" is-defined="yes" />
<elf-symbol name="wk_io_fd" type="func-type" is-defined="yes" />
<elf-symbol name="wk_io_forget" type="func-type" is-defined="yes" />
<elf-symbol name="wk_io_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_io_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_io_poll" type="func-type" is-defined="yes" />
<elf-symbol name="wk_is_polling" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_all" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_detach" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_future" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_owned" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_poll" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_abort_all" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_add" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_cancel_all" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_detach_all" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_length" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_next" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_poll" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_shutdown" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_spawn" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_set_spawn_local" type="func-type" is-defined="yes" />
<elf-symbol name="wk_join_task" type="func-type" is-defined="yes" />
<elf-symbol name="wk_list" type="func-type" is-defined="yes" />
<elf-symbol name="wk_listener_accept" type="func-type" is-defined="yes" />
<elf-symbol name="wk_listener_accept_or_give_up" type="func-type" is-defined="yes" />
<elf-symbol name="wk_listener_address" type="func-type" is-defined="yes" />
<elf-symbol name="wk_listener_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_listener_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_listener_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_pool_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_pool_load" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_pool_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_pool_shutdown" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_pool_threads" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_attach" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_check" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_current" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_dump" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_enter" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_handle" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_join" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_leave" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_metrics" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_run_until" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_spawn" type="func-type" is-defined="yes" />
<elf-symbol name="wk_local_set_visit_tasks" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_allow_waits" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_await" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_call" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_can_wait" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_check_slice" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_context" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_is_stopping" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_local_set" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_open" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_push" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_push_function" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_push_object" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_raise" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_reference" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_reference_type" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_to_object" type="func-type" is-defined="yes" />
<elf-symbol name="wk_lua_to_value" type="func-type" is-defined="yes" />
<elf-symbol name="wk_map" type="func-type" is-defined="yes" />
<elf-symbol name="wk_mutex_is_locked" type="func-type" is-defined="yes" />
<elf-symbol name="wk_mutex_lock" type="func-type" is-defined="yes" />
<elf-symbol name="wk_mutex_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_mutex_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_mutex_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_mutex_try_lock" type="func-type" is-defined="yes" />
<elf-symbol name="wk_nil" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_all" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_leave" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_one" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_poll" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_notify_wait" type="func-type" is-defined="yes" />
<elf-symbol name="wk_now" type="func-type" is-defined="yes" />
<elf-symbol name="wk_oneshot_fail" type="func-type" is-defined="yes" />
<elf-symbol name="wk_oneshot_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_oneshot_is_abandoned" type="func-type" is-defined="yes" />
<elf-symbol name="wk_oneshot_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_oneshot_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_poll_fail" type="func-type" is-defined="yes" />
<elf-symbol name="wk_process_id" type="func-type" is-defined="yes" />
<elf-symbol name="wk_process_kill" type="func-type" is-defined="yes" />
<elf-symbol name="wk_process_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_process_run" type="func-type" is-defined="yes" />
<elf-symbol name="wk_process_spawn" type="func-type" is-defined="yes" />
<elf-symbol name="wk_process_take_stream" type="func-type" is-defined="yes" />
<elf-symbol name="wk_process_wait" type="func-type" is-defined="yes" />
<elf-symbol name="wk_ready" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_block_on" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_fd" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_handle" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_next_timeout" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_set_wake" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_shutdown" type="func-type" is-defined="yes" />
<elf-symbol name="wk_runtime_tick" type="func-type" is-defined="yes" />
<elf-symbol name="wk_schedule" type="func-type" is-defined="yes" />
<elf-symbol name="wk_schedule_at" type="func-type" is-defined="yes" />
<elf-symbol name="wk_select" type="func-type" is-defined="yes" />
<elf-symbol name="wk_select_biased" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_acquire" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_available" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_give" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_is_closed" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_leave" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_poll_take" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_semaphore_try_take" type="func-type" is-defined="yes" />
<elf-symbol name="wk_set_allocator" type="func-type" is-defined="yes" />
<elf-symbol name="wk_signal_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_signal_name" type="func-type" is-defined="yes" />
<elf-symbol name="wk_signal_next" type="func-type" is-defined="yes" />
<elf-symbol name="wk_signal_number" type="func-type" is-defined="yes" />
<elf-symbol name="wk_signal_on_delivery" type="func-type" is-defined="yes" />
<elf-symbol name="wk_signal_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_signal_watch" type="func-type" is-defined="yes" />
<elf-symbol name="wk_sleep" type="func-type" is-defined="yes" />
<elf-symbol name="wk_sleep_until" type="func-type" is-defined="yes" />
<elf-symbol name="wk_spawn" type="func-type" is-defined="yes" />
<elf-symbol name="wk_spawn_blocking" type="func-type" is-defined="yes" />
<elf-symbol name="wk_spawn_local" type="func-type" is-defined="yes" />
<elf-symbol name="wk_spawn_pinned" type="func-type" is-defined="yes" />
<elf-symbol name="wk_spawn_pinned_on" type="func-type" is-defined="yes" />
<elf-symbol name="wk_spawn_with" type="func-type" is-defined="yes" />
<elf-symbol name="wk_status_from_errno" type="func-type" is-defined="yes" />
<elf-symbol name="wk_status_message" type="func-type" is-defined="yes" />
<elf-symbol name="wk_status_name" type="func-type" is-defined="yes" />
<elf-symbol name="wk_status_to_errno" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_fd" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_from_fd" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_local_address" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_peer_address" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_poll_flush" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_poll_read" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_poll_write" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_read" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_read_all" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_read_exact" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_read_formats" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_read_line" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_read_until" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_seek" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_set_limit" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_share_fd" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_shutdown" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_take" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_write" type="func-type" is-defined="yes" />
<elf-symbol name="wk_stream_write_value" type="func-type" is-defined="yes" />
<elf-symbol name="wk_subscriber_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_subscriber_missed" type="func-type" is-defined="yes" />
<elf-symbol name="wk_subscriber_recv" type="func-type" is-defined="yes" />
<elf-symbol name="wk_subscriber_try_recv" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_abort" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_cancel" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_current" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_id" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_is_done" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_name" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_site" type="func-type" is-defined="yes" />
<elf-symbol name="wk_task_waker" type="func-type" is-defined="yes" />
<elf-symbol name="wk_tcp_connect" type="func-type" is-defined="yes" />
<elf-symbol name="wk_tcp_listen" type="func-type" is-defined="yes" />
<elf-symbol name="wk_text" type="func-type" is-defined="yes" />
<elf-symbol name="wk_timeout" type="func-type" is-defined="yes" />
<elf-symbol name="wk_timeout_at" type="func-type" is-defined="yes" />
<elf-symbol name="wk_timer_deadline" type="func-type" is-defined="yes" />
<elf-symbol name="wk_timer_free" type="func-type" is-defined="yes" />
<elf-symbol name="wk_timer_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_timer_poll" type="func-type" is-defined="yes" />
<elf-symbol name="wk_timer_reset" type="func-type" is-defined="yes" />
<elf-symbol name="wk_tls_context_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_tls_context_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_tls_handshake" type="func-type" is-defined="yes" />
<elf-symbol name="wk_tls_info" type="func-type" is-defined="yes" />
<elf-symbol name="wk_tls_is_supported" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_address" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_bind" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_connect" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_recv" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_udp_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_unix_connect" type="func-type" is-defined="yes" />
<elf-symbol name="wk_unix_listen" type="func-type" is-defined="yes" />
<elf-symbol name="wk_unix_pair" type="func-type" is-defined="yes" />
<elf-symbol name="wk_unschedule" type="func-type" is-defined="yes" />
<elf-symbol name="wk_value_clone" type="func-type" is-defined="yes" />
<elf-symbol name="wk_value_drop" type="func-type" is-defined="yes" />
<elf-symbol name="wk_value_is_send" type="func-type" is-defined="yes" />
<elf-symbol name="wk_value_take_host" type="func-type" is-defined="yes" />
<elf-symbol name="wk_version" type="func-type" is-defined="yes" />
<elf-symbol name="wk_waker_clone" type="func-type" is-defined="yes" />
<elf-symbol name="wk_waker_drop" type="func-type" is-defined="yes" />
<elf-symbol name="wk_waker_equal" type="func-type" is-defined="yes" />
<elf-symbol name="wk_waker_wake" type="func-type" is-defined="yes" />
<elf-symbol name="wk_watch_close" type="func-type" is-defined="yes" />
<elf-symbol name="wk_watch_get" type="func-type" is-defined="yes" />
<elf-symbol name="wk_watch_new" type="func-type" is-defined="yes" />
<elf-symbol name="wk_watch_release" type="func-type" is-defined="yes" />
<elf-symbol name="wk_watch_retain" type="func-type" is-defined="yes" />
<elf-symbol name="wk_watch_set" type="func-type" is-defined="yes" />
<elf-symbol name="wk_watch_subscribe" type="func-type" is-defined="yes" />
<elf-symbol name="wk_worker_serve" type="func-type" is-defined="yes" />
<elf-symbol name="wk_yield" type="func-type" is-defined="yes" />
<elf-symbol name="wk_yield_now" type="func-type" is-defined="yes" />
</elf-function-symbols>
<abi-instr address-size="64" path="stub.c" language="LANG_C11">
<type-decl name="bool" size-in-bits="8" id="t1" />
<type-decl name="char" size-in-bits="8" id="t2" />
<array-type-def dimensions="1" type-id="t2" size-in-bits="992" id="t3">
<subrange length="124" type-id="t4" id="t5" />
</array-type-def>
<array-type-def dimensions="1" type-id="t2" size-in-bits="512" id="t6">
<subrange length="64" type-id="t4" id="t7" />
</array-type-def>
<type-decl name="double" size-in-bits="64" id="t8" />
<enum-decl name="constants" id="t9">
<underlying-type type-id="t10" />
<enumerator name="value_of_WK_OK" value="0" />
<enumerator name="value_of_WK_E_FAILED" value="-1" />
<enumerator name="value_of_WK_E_CANCELLED" value="-2" />
<enumerator name="value_of_WK_E_TIMEOUT" value="-3" />
<enumerator name="value_of_WK_E_CLOSED" value="-4" />
<enumerator name="value_of_WK_E_NO_MEMORY" value="-5" />
<enumerator name="value_of_WK_E_INVALID" value="-6" />
<enumerator name="value_of_WK_E_UNSUPPORTED" value="-7" />
<enumerator name="value_of_WK_E_LIMIT" value="-8" />
<enumerator name="value_of_WK_E_NOT_SEND" value="-9" />
<enumerator name="value_of_WK_E_WRONG_THREAD" value="-10" />
<enumerator name="value_of_WK_E_THREAD_ENDED" value="-11" />
<enumerator name="value_of_WK_E_NESTED" value="-12" />
<enumerator name="value_of_WK_E_CORE_HELD" value="-13" />
<enumerator name="value_of_WK_E_NO_RUNTIME" value="-14" />
<enumerator name="value_of_WK_E_NO_LOCAL_SET" value="-15" />
<enumerator name="value_of_WK_E_NO_IO_DRIVER" value="-16" />
<enumerator name="value_of_WK_E_NO_TIME_DRIVER" value="-17" />
<enumerator name="value_of_WK_E_FORKED" value="-18" />
<enumerator name="value_of_WK_E_FULL" value="-19" />
<enumerator name="value_of_WK_E_EMPTY" value="-20" />
<enumerator name="value_of_WK_E_LAGGED" value="-21" />
<enumerator name="value_of_WK_E_EOF" value="-22" />
<enumerator name="value_of_WK_E_DNS" value="-23" />
<enumerator name="value_of_WK_E_TLS" value="-24" />
<enumerator name="value_of_WK_E_SYSTEM" value="-100" />
<enumerator name="value_of_WK_E_2BIG" value="-101" />
<enumerator name="value_of_WK_E_ACCES" value="-102" />
<enumerator name="value_of_WK_E_ADDRINUSE" value="-103" />
<enumerator name="value_of_WK_E_ADDRNOTAVAIL" value="-104" />
<enumerator name="value_of_WK_E_AFNOSUPPORT" value="-105" />
<enumerator name="value_of_WK_E_AGAIN" value="-106" />
<enumerator name="value_of_WK_E_ALREADY" value="-107" />
<enumerator name="value_of_WK_E_BADF" value="-108" />
<enumerator name="value_of_WK_E_BUSY" value="-109" />
<enumerator name="value_of_WK_E_CHILD" value="-110" />
<enumerator name="value_of_WK_E_CONNABORTED" value="-111" />
<enumerator name="value_of_WK_E_CONNREFUSED" value="-112" />
<enumerator name="value_of_WK_E_CONNRESET" value="-113" />
<enumerator name="value_of_WK_E_DESTADDRREQ" value="-114" />
<enumerator name="value_of_WK_E_DQUOT" value="-115" />
<enumerator name="value_of_WK_E_EXIST" value="-116" />
<enumerator name="value_of_WK_E_FBIG" value="-117" />
<enumerator name="value_of_WK_E_HOSTUNREACH" value="-118" />
<enumerator name="value_of_WK_E_INTR" value="-119" />
<enumerator name="value_of_WK_E_IO" value="-120" />
<enumerator name="value_of_WK_E_ISCONN" value="-121" />
<enumerator name="value_of_WK_E_ISDIR" value="-122" />
<enumerator name="value_of_WK_E_LOOP" value="-123" />
<enumerator name="value_of_WK_E_MFILE" value="-124" />
<enumerator name="value_of_WK_E_MSGSIZE" value="-125" />
<enumerator name="value_of_WK_E_NAMETOOLONG" value="-126" />
<enumerator name="value_of_WK_E_NETDOWN" value="-127" />
<enumerator name="value_of_WK_E_NETUNREACH" value="-128" />
<enumerator name="value_of_WK_E_NFILE" value="-129" />
<enumerator name="value_of_WK_E_NOBUFS" value="-130" />
<enumerator name="value_of_WK_E_NODEV" value="-131" />
<enumerator name="value_of_WK_E_NOENT" value="-132" />
<enumerator name="value_of_WK_E_NOEXEC" value="-133" />
<enumerator name="value_of_WK_E_NOPROTOOPT" value="-134" />
<enumerator name="value_of_WK_E_NOSPC" value="-135" />
<enumerator name="value_of_WK_E_NOTCONN" value="-136" />
<enumerator name="value_of_WK_E_NOTDIR" value="-137" />
<enumerator name="value_of_WK_E_NOTEMPTY" value="-138" />
<enumerator name="value_of_WK_E_NOTSOCK" value="-139" />
<enumerator name="value_of_WK_E_NXIO" value="-140" />
<enumerator name="value_of_WK_E_PERM" value="-141" />
<enumerator name="value_of_WK_E_PIPE" value="-142" />
<enumerator name="value_of_WK_E_PROTOTYPE" value="-143" />
<enumerator name="value_of_WK_E_ROFS" value="-144" />
<enumerator name="value_of_WK_E_SPIPE" value="-145" />
<enumerator name="value_of_WK_E_SRCH" value="-146" />
<enumerator name="value_of_WK_E_TIMEDOUT" value="-147" />
<enumerator name="value_of_WK_E_TXTBSY" value="-148" />
<enumerator name="value_of_WK_E_XDEV" value="-149" />
<enumerator name="value_of_WK_NIL" value="0" />
<enumerator name="value_of_WK_BOOL" value="1" />
<enumerator name="value_of_WK_INTEGER" value="2" />
<enumerator name="value_of_WK_FLOAT" value="3" />
<enumerator name="value_of_WK_TEXT" value="4" />
<enumerator name="value_of_WK_BYTES" value="5" />
<enumerator name="value_of_WK_LIST" value="6" />
<enumerator name="value_of_WK_MAP" value="7" />
<enumerator name="value_of_WK_ERROR" value="8" />
<enumerator name="value_of_WK_HOST" value="9" />
<enumerator name="value_of_WK_PENDING" value="0" />
<enumerator name="value_of_WK_READY" value="1" />
<enumerator name="value_of_WK_FAILED" value="2" />
<enumerator name="value_of_WK_SPAWN_IDLE" value="1" />
<enumerator name="value_of_WK_SPAWN_DAEMON" value="2" />
<enumerator name="value_of_WK_UNJOINED_REPORT" value="0" />
<enumerator name="value_of_WK_UNJOINED_SHUTDOWN" value="1" />
<enumerator name="value_of_WK_ORDER_TOKIO" value="0" />
<enumerator name="value_of_WK_ORDER_TURN" value="1" />
<enumerator name="value_of_WK_CLOCK_REAL" value="0" />
<enumerator name="value_of_WK_CLOCK_PAUSED" value="1" />
<enumerator name="value_of_WK_CLOCK_JUMPING" value="2" />
<enumerator name="value_of_WK_RUNTIME_NO_IO" value="1" />
<enumerator name="value_of_WK_RUNTIME_NO_TIME" value="2" />
<enumerator name="value_of_WK_CHANNEL_LOCAL" value="1" />
<enumerator name="value_of_WK_READ_LINE" value="-1" />
<enumerator name="value_of_WK_READ_WHOLE_LINE" value="-2" />
<enumerator name="value_of_WK_READ_ALL" value="-3" />
<enumerator name="value_of_WK_READ_NUMERAL" value="-4" />
<enumerator name="value_of_WK_FILE_READ" value="0" />
<enumerator name="value_of_WK_FILE_WRITE" value="1" />
<enumerator name="value_of_WK_FILE_APPEND" value="2" />
<enumerator name="value_of_WK_FILE_CREATE" value="3" />
<enumerator name="value_of_WK_FILE_UPDATE" value="4" />
<enumerator name="value_of_WK_SEEK_START" value="0" />
<enumerator name="value_of_WK_SEEK_CURRENT" value="1" />
<enumerator name="value_of_WK_SEEK_END" value="2" />
<enumerator name="value_of_WK_MISSED_BURST" value="0" />
<enumerator name="value_of_WK_MISSED_DELAY" value="1" />
<enumerator name="value_of_WK_MISSED_SKIP" value="2" />
<enumerator name="value_of_WK_FAMILY_ANY" value="0" />
<enumerator name="value_of_WK_FAMILY_IPV4" value="1" />
<enumerator name="value_of_WK_FAMILY_IPV6" value="2" />
<enumerator name="value_of_WK_FAMILY_UNIX" value="3" />
<enumerator name="value_of_WK_SOCKET_REUSE_PORT" value="1" />
<enumerator name="value_of_WK_SOCKET_IPV6_ONLY" value="2" />
<enumerator name="value_of_WK_SOCKET_NAGLE" value="4" />
<enumerator name="value_of_WK_SOCKET_BROADCAST" value="8" />
<enumerator name="value_of_WK_STDIO_DEFAULT" value="0" />
<enumerator name="value_of_WK_STDIO_INHERIT" value="1" />
<enumerator name="value_of_WK_STDIO_PIPE" value="2" />
<enumerator name="value_of_WK_STDIO_NULL" value="3" />
<enumerator name="value_of_WK_STDIO_STDOUT" value="4" />
<enumerator name="value_of_WK_PROCESS_CLEAR_ENVIRONMENT" value="1" />
<enumerator name="value_of_WK_PROCESS_GROUP" value="2" />
<enumerator name="value_of_WK_PROCESS_KILL_ON_RELEASE" value="4" />
<enumerator name="value_of_WK_READABLE" value="1" />
<enumerator name="value_of_WK_WRITABLE" value="2" />
<enumerator name="value_of_WK_IO_OWNED" value="1" />
<enumerator name="value_of_WK_IO_BACKGROUND" value="2" />
<enumerator name="value_of_WK_SIGNAL_BACKGROUND" value="1" />
<enumerator name="value_of_WK_SIGNAL_ONCE" value="2" />
<enumerator name="value_of_WK_TLS_SERVER" value="1" />
<enumerator name="value_of_WK_TLS_NO_VERIFY" value="2" />
<enumerator name="value_of_WK_TLS_ALLOW_TRUNCATION" value="4" />
<enumerator name="value_of_WK_LUA_NO_IO" value="1" />
<enumerator name="value_of_WK_LUA_INSTALL" value="2" />
<enumerator name="value_of_WK_PYTHON_COPY" value="0" />
<enumerator name="value_of_WK_PYTHON_WRAP" value="1" />
<enumerator name="value_of_WK_MICROSECOND" value="1000" />
<enumerator name="value_of_WK_MILLISECOND" value="1000000" />
<enumerator name="value_of_WK_SECOND" value="1000000000" />
<enumerator name="value_of_WK_FOREVER" value="-1" />
<enumerator name="value_of_WK_MAX_DEPTH" value="200" />
<enumerator name="value_of_WK_SEND" value="1" />
<enumerator name="value_of_WK_COOP_BUDGET" value="128" />
<enumerator name="value_of_WK_MAX_PERMITS" value="1152921504606846976" />
<enumerator name="value_of_WK_BROADCAST_MAX_CAPACITY" value="16777216" />
<enumerator name="value_of_WK_UNBOUNDED" value="-1" />
<enumerator name="value_of_WK_NO_WINNER" value="-1" />
<enumerator name="value_of_WK_STREAM_DEFAULT_LIMIT" value="67108864" />
<enumerator name="value_of_WK_MAX_WORKERS" value="1024" />
<enumerator name="value_of_WK_ANY_WORKER" value="4294967295" />
</enum-decl>
<type-decl name="int" size-in-bits="32" id="t11" />
<type-decl name="long int" size-in-bits="64" id="t12" />
<class-decl name="wk_address" size-in-bits="1024" is-struct="yes" id="t13">
<data-member layout-offset-in-bits="0">
<var-decl name="family" type-id="t14" />
</data-member>
<data-member layout-offset-in-bits="16">
<var-decl name="port" type-id="t14" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="host" type-id="t3" />
</data-member>
</class-decl>
<class-decl name="wk_allocator" size-in-bits="192" is-struct="yes" id="t15">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="allocate" type-id="t17" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="release" type-id="t18" />
</data-member>
</class-decl>
<class-decl name="wk_atomic_waker" size-in-bits="192" is-struct="yes" id="t19">
<data-member layout-offset-in-bits="0">
<var-decl name="state" type-id="t20" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="waker" type-id="t21" />
</data-member>
</class-decl>
<class-decl name="wk_command" size-in-bits="448" is-struct="yes" id="t22">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="arguments" type-id="t23" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="environment" type-id="t23" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="directory" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="stdio" type-id="t25" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="limit" type-id="t26" />
</data-member>
</class-decl>
<class-decl name="wk_context" size-in-bits="320" is-struct="yes" id="t27">
<data-member layout-offset-in-bits="0">
<var-decl name="waker" type-id="t21" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="budget" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="160">
<var-decl name="reserved" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="waiting_on" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="task" type-id="t28" />
</data-member>
</class-decl>
<class-decl name="wk_factory" size-in-bits="192" is-struct="yes" id="t29">
<data-member layout-offset-in-bits="0">
<var-decl name="make" type-id="t30" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="drop" type-id="t18" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="data" type-id="t28" />
</data-member>
</class-decl>
<class-decl name="wk_future" size-in-bits="128" is-struct="yes" id="t31">
<data-member layout-offset-in-bits="0">
<var-decl name="state" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="vtable" type-id="t32" />
</data-member>
</class-decl>
<class-decl name="wk_future_vtable" size-in-bits="320" is-struct="yes" id="t33">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="name" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="poll" type-id="t34" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="drop" type-id="t18" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="cancel" type-id="t18" />
</data-member>
</class-decl>
<class-decl name="wk_host_type" size-in-bits="256" is-struct="yes" id="t35">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="name" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="release" type-id="t18" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="retain" type-id="t18" />
</data-member>
</class-decl>
<class-decl name="wk_job" size-in-bits="128" is-struct="yes" id="t36">
<data-member layout-offset-in-bits="0">
<var-decl name="next" type-id="t37" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="run" type-id="t38" />
</data-member>
</class-decl>
<class-decl name="wk_local_pool_config" size-in-bits="448" is-struct="yes" id="t39">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="threads" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="runtime" type-id="t40" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="set" type-id="t41" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="data" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="on_start" type-id="t42" />
</data-member>
<data-member layout-offset-in-bits="320">
<var-decl name="on_stop" type-id="t43" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="run" type-id="t44" />
</data-member>
</class-decl>
<class-decl name="wk_local_set_config" size-in-bits="128" is-struct="yes" id="t45">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="unjoined" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="task_hooks" type-id="t46" />
</data-member>
</class-decl>
<class-decl name="wk_lua_api" size-in-bits="512" is-struct="yes" id="t47">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="push_function" type-id="t48" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="call" type-id="t49" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="push" type-id="t50" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="to_value" type-id="t51" />
</data-member>
<data-member layout-offset-in-bits="320">
<var-decl name="push_object" type-id="t52" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="to_object" type-id="t53" />
</data-member>
<data-member layout-offset-in-bits="448">
<var-decl name="local_set" type-id="t54" />
</data-member>
</class-decl>
<class-decl name="wk_lua_call_options" size-in-bits="320" is-struct="yes" id="t55">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="name" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="collect" type-id="t56" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="data" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="context" type-id="t57" />
</data-member>
</class-decl>
<class-decl name="wk_lua_config" size-in-bits="704" is-struct="yes" id="t58">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="set" type-id="t59" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="time_slice" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="stuck_limit" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="grace" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="320">
<var-decl name="data" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="push_host" type-id="t61" />
</data-member>
<data-member layout-offset-in-bits="448">
<var-decl name="to_host" type-id="t62" />
</data-member>
<data-member layout-offset-in-bits="512">
<var-decl name="on_failure" type-id="t63" />
</data-member>
<data-member layout-offset-in-bits="576">
<var-decl name="on_enter" type-id="t18" />
</data-member>
<data-member layout-offset-in-bits="640">
<var-decl name="on_leave" type-id="t18" />
</data-member>
</class-decl>
<class-decl name="wk_lua_function" size-in-bits="256" is-struct="yes" id="t64">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="name" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="start" type-id="t65" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="finish" type-id="t66" />
</data-member>
</class-decl>
<class-decl name="wk_metrics" size-in-bits="960" is-struct="yes" id="t67">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="spawned_tasks" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="polls" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="forced_yields" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="remote_schedules" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="320">
<var-decl name="driver_polls" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="parks" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="448">
<var-decl name="busy_time" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="512">
<var-decl name="live_tasks" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="576">
<var-decl name="local_queue_depth" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="640">
<var-decl name="remote_queue_depth" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="704">
<var-decl name="timers" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="768">
<var-decl name="io_sources" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="832">
<var-decl name="blocking_threads" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="896">
<var-decl name="blocking_jobs" type-id="t60" />
</data-member>
</class-decl>
<class-decl name="wk_park_hooks" size-in-bits="320" is-struct="yes" id="t68">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="data" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="on_park" type-id="t18" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="on_unpark" type-id="t18" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="on_stall" type-id="t18" />
</data-member>
</class-decl>
<class-decl name="wk_python_api" size-in-bits="1024" is-struct="yes" id="t69">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="running_handle" type-id="t70" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="local_set" type-id="t71" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="awaitable" type-id="t72" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="awaitable_with" type-id="t73" />
</data-member>
<data-member layout-offset-in-bits="320">
<var-decl name="future" type-id="t74" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="start" type-id="t75" />
</data-member>
<data-member layout-offset-in-bits="448">
<var-decl name="object_type" type-id="t76" />
</data-member>
<data-member layout-offset-in-bits="512">
<var-decl name="to_value" type-id="t77" />
</data-member>
<data-member layout-offset-in-bits="576">
<var-decl name="from_value" type-id="t78" />
</data-member>
<data-member layout-offset-in-bits="640">
<var-decl name="unwrap" type-id="t78" />
</data-member>
<data-member layout-offset-in-bits="704">
<var-decl name="take_error" type-id="t79" />
</data-member>
<data-member layout-offset-in-bits="768">
<var-decl name="raise_error" type-id="t78" />
</data-member>
<data-member layout-offset-in-bits="832">
<var-decl name="register_host_type" type-id="t80" />
</data-member>
<data-member layout-offset-in-bits="896">
<var-decl name="channel" type-id="t81" />
</data-member>
<data-member layout-offset-in-bits="960">
<var-decl name="from_channel" type-id="t82" />
</data-member>
</class-decl>
<class-decl name="wk_runtime_config" size-in-bits="512" is-struct="yes" id="t83">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="order" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="96">
<var-decl name="clock" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="event_interval" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="160">
<var-decl name="global_queue_interval" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="unjoined" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="224">
<var-decl name="blocking_threads" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="blocking_keep_alive" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="320">
<var-decl name="seed" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="task_hooks" type-id="t46" />
</data-member>
<data-member layout-offset-in-bits="448">
<var-decl name="park_hooks" type-id="t84" />
</data-member>
</class-decl>
<class-decl name="wk_socket_options" size-in-bits="256" is-struct="yes" id="t85">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="backlog" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="96">
<var-decl name="keep_alive" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="send_buffer" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="160">
<var-decl name="receive_buffer" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="local_host" type-id="t24" />
</data-member>
</class-decl>
<class-decl name="wk_spawn_options" size-in-bits="256" is-struct="yes" id="t86">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="name" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="site" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="inline_size" type-id="t26" />
</data-member>
</class-decl>
<class-decl name="wk_task_hooks" size-in-bits="320" is-struct="yes" id="t87">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="data" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="on_spawn" type-id="t88" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="on_end" type-id="t89" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="on_failure" type-id="t90" />
</data-member>
</class-decl>
<class-decl name="wk_task_info" size-in-bits="320" is-struct="yes" id="t91">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="is_ready" type-id="t1" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="task" type-id="t92" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="future" type-id="t93" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="waiting_on" type-id="t24" />
</data-member>
</class-decl>
<class-decl name="wk_tick_report" size-in-bits="768" is-struct="yes" id="t94">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="polls" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="timeout" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="overrun" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="overrun_id" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="overrun_name" type-id="t6" />
</data-member>
</class-decl>
<class-decl name="wk_tls_config" size-in-bits="320" is-struct="yes" id="t95">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="flags" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="identities" type-id="t96" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="identity_count" type-id="t26" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="ca_file" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="256">
<var-decl name="protocols" type-id="t23" />
</data-member>
</class-decl>
<class-decl name="wk_tls_identity" size-in-bits="128" is-struct="yes" id="t97">
<data-member layout-offset-in-bits="0">
<var-decl name="certificate_file" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="key_file" type-id="t24" />
</data-member>
</class-decl>
<class-decl name="wk_value" size-in-bits="192" is-struct="yes" id="t98">
<data-member layout-offset-in-bits="0">
<var-decl name="kind" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="32">
<var-decl name="traits" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="as" type-id="t99" />
</data-member>
</class-decl>
<class-decl name="wk_waiter" size-in-bits="448" is-struct="yes" id="t100">
<data-member layout-offset-in-bits="0">
<var-decl name="next" type-id="t101" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="previous" type-id="t101" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="queue" type-id="t102" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="waker" type-id="t21" />
</data-member>
<data-member layout-offset-in-bits="320">
<var-decl name="amount" type-id="t60" />
</data-member>
<data-member layout-offset-in-bits="384">
<var-decl name="state" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="416">
<var-decl name="role" type-id="t16" />
</data-member>
</class-decl>
<class-decl name="wk_waker" size-in-bits="128" is-struct="yes" id="t103">
<data-member layout-offset-in-bits="0">
<var-decl name="data" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="vtable" type-id="t104" />
</data-member>
</class-decl>
<class-decl name="wk_waker_vtable" size-in-bits="256" is-struct="yes" id="t105">
<data-member layout-offset-in-bits="0">
<var-decl name="size" type-id="t16" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="clone" type-id="t106" />
</data-member>
<data-member layout-offset-in-bits="128">
<var-decl name="wake" type-id="t18" />
</data-member>
<data-member layout-offset-in-bits="192">
<var-decl name="drop" type-id="t18" />
</data-member>
</class-decl>
<class-decl name="__anonymous_struct__" size-in-bits="128" is-struct="yes" is-anonymous="yes" id="t107">
<data-member layout-offset-in-bits="0">
<var-decl name="data" type-id="t24" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="length" type-id="t26" />
</data-member>
</class-decl>
<class-decl name="__anonymous_struct__1" size-in-bits="128" is-struct="yes" is-anonymous="yes" id="t108">
<data-member layout-offset-in-bits="0">
<var-decl name="items" type-id="t109" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="count" type-id="t26" />
</data-member>
</class-decl>
<class-decl name="__anonymous_struct__3" size-in-bits="128" is-struct="yes" is-anonymous="yes" id="t110">
<data-member layout-offset-in-bits="0">
<var-decl name="object" type-id="t28" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="type" type-id="t76" />
</data-member>
</class-decl>
<class-decl name="__anonymous_struct__2" size-in-bits="128" is-struct="yes" is-anonymous="yes" id="t111">
<data-member layout-offset-in-bits="0">
<var-decl name="detail" type-id="t112" />
</data-member>
<data-member layout-offset-in-bits="64">
<var-decl name="status" type-id="t113" />
</data-member>
</class-decl>
<typedef-decl name="PyObject" type-id="t114" id="t115" />
<typedef-decl name="__int32_t" type-id="t11" id="t116" />
<typedef-decl name="__int64_t" type-id="t12" id="t117" />
<typedef-decl name="__uint16_t" type-id="t118" id="t119" />
<typedef-decl name="__uint32_t" type-id="t120" id="t121" />
<typedef-decl name="__uint64_t" type-id="t4" id="t122" />
<typedef-decl name="int32_t" type-id="t116" id="t123" />
<typedef-decl name="int64_t" type-id="t117" id="t124" />
<typedef-decl name="lua_State" type-id="t125" id="t126" />
<typedef-decl name="size_t" type-id="t4" id="t26" />
<typedef-decl name="uint16_t" type-id="t119" id="t14" />
<typedef-decl name="uint32_t" type-id="t121" id="t16" />
<typedef-decl name="uint64_t" type-id="t122" id="t60" />
<typedef-decl name="uintptr_t" type-id="t4" id="t20" />
<typedef-decl name="wk_address" type-id="t13" id="t127" />
<typedef-decl name="wk_allocator" type-id="t15" id="t128" />
<typedef-decl name="wk_atomic_waker" type-id="t19" id="t129" />
<typedef-decl name="wk_blocking_work" type-id="t130" id="t131" />
<typedef-decl name="wk_bound" type-id="t132" id="t133" />
<typedef-decl name="wk_broadcast" type-id="t134" id="t135" />
<typedef-decl name="wk_channel" type-id="t136" id="t137" />
<typedef-decl name="wk_command" type-id="t22" id="t138" />
<typedef-decl name="wk_context" type-id="t27" id="t139" />
<typedef-decl name="wk_factory" type-id="t29" id="t140" />
<typedef-decl name="wk_future" type-id="t31" id="t93" />
<typedef-decl name="wk_future_vtable" type-id="t33" id="t141" />
<typedef-decl name="wk_handle" type-id="t142" id="t143" />
<typedef-decl name="wk_host_type" type-id="t35" id="t144" />
<typedef-decl name="wk_interval" type-id="t145" id="t146" />
<typedef-decl name="wk_io" type-id="t147" id="t148" />
<typedef-decl name="wk_job" type-id="t36" id="t149" />
<typedef-decl name="wk_join" type-id="t150" id="t151" />
<typedef-decl name="wk_join_set" type-id="t152" id="t153" />
<typedef-decl name="wk_listener" type-id="t154" id="t155" />
<typedef-decl name="wk_local_pool" type-id="t156" id="t157" />
<typedef-decl name="wk_local_pool_config" type-id="t39" id="t158" />
<typedef-decl name="wk_local_set" type-id="t159" id="t160" />
<typedef-decl name="wk_local_set_config" type-id="t45" id="t161" />
<typedef-decl name="wk_lua_api" type-id="t47" id="t162" />
<typedef-decl name="wk_lua_call_options" type-id="t55" id="t163" />
<typedef-decl name="wk_lua_config" type-id="t58" id="t164" />
<typedef-decl name="wk_lua_function" type-id="t64" id="t165" />
<typedef-decl name="wk_metrics" type-id="t67" id="t166" />
<typedef-decl name="wk_mutex" type-id="t167" id="t168" />
<typedef-decl name="wk_notify" type-id="t169" id="t170" />
<typedef-decl name="wk_oneshot" type-id="t171" id="t172" />
<typedef-decl name="wk_park_hooks" type-id="t68" id="t173" />
<typedef-decl name="wk_poll" type-id="t123" id="t174" />
<typedef-decl name="wk_process" type-id="t175" id="t176" />
<typedef-decl name="wk_python_api" type-id="t69" id="t177" />
<typedef-decl name="wk_python_finish" type-id="t178" id="t179" />
<typedef-decl name="wk_runtime" type-id="t180" id="t181" />
<typedef-decl name="wk_runtime_config" type-id="t83" id="t182" />
<typedef-decl name="wk_semaphore" type-id="t183" id="t184" />
<typedef-decl name="wk_signal" type-id="t185" id="t186" />
<typedef-decl name="wk_socket_options" type-id="t85" id="t187" />
<typedef-decl name="wk_spawn_options" type-id="t86" id="t188" />
<typedef-decl name="wk_status" type-id="t123" id="t113" />
<typedef-decl name="wk_stream" type-id="t189" id="t190" />
<typedef-decl name="wk_subscriber" type-id="t191" id="t192" />
<typedef-decl name="wk_task" type-id="t193" id="t194" />
<typedef-decl name="wk_task_hooks" type-id="t87" id="t195" />
<typedef-decl name="wk_task_info" type-id="t91" id="t196" />
<typedef-decl name="wk_task_visitor" type-id="t197" id="t198" />
<typedef-decl name="wk_tick_report" type-id="t94" id="t199" />
<typedef-decl name="wk_timer" type-id="t200" id="t201" />
<typedef-decl name="wk_tls_config" type-id="t95" id="t202" />
<typedef-decl name="wk_tls_context" type-id="t203" id="t204" />
<typedef-decl name="wk_tls_identity" type-id="t97" id="t205" />
<typedef-decl name="wk_udp" type-id="t206" id="t207" />
<typedef-decl name="wk_value" type-id="t98" id="t208" />
<typedef-decl name="wk_waiter" type-id="t100" id="t209" />
<typedef-decl name="wk_waker" type-id="t103" id="t21" />
<typedef-decl name="wk_waker_vtable" type-id="t105" id="t210" />
<typedef-decl name="wk_watch" type-id="t211" id="t212" />
<typedef-decl name="wk_worker" type-id="t213" id="t214" />
<array-type-def dimensions="1" type-id="t16" size-in-bits="96" id="t25">
<subrange length="3" type-id="t4" id="t215" />
</array-type-def>
<union-decl name="__anonymous_union__" size-in-bits="128" is-anonymous="yes" id="t99">
<data-member>
<var-decl name="boolean" type-id="t1" />
</data-member>
<data-member>
<var-decl name="integer" type-id="t124" />
</data-member>
<data-member>
<var-decl name="number" type-id="t8" />
</data-member>
<data-member>
<var-decl name="string" type-id="t107" />
</data-member>
<data-member>
<var-decl name="list" type-id="t108" />
</data-member>
<data-member>
<var-decl name="error" type-id="t111" />
</data-member>
<data-member>
<var-decl name="host" type-id="t110" />
</data-member>
</union-decl>
<type-decl name="unnamed-enum-underlying-type-64" is-anonymous="yes" size-in-bits="64" alignment-in-bits="64" id="t10" />
<type-decl name="unsigned int" size-in-bits="32" id="t120" />
<type-decl name="unsigned long int" size-in-bits="64" id="t4" />
<type-decl name="unsigned short int" size-in-bits="16" id="t118" />
<pointer-type-def type-id="t115" id="t216" />
<pointer-type-def type-id="t217" id="t178" />
<pointer-type-def type-id="t218" id="t78" />
<pointer-type-def type-id="t219" id="t72" />
<pointer-type-def type-id="t220" id="t73" />
<pointer-type-def type-id="t221" id="t82" />
<pointer-type-def type-id="t216" id="t222" />
<pointer-type-def type-id="t223" id="t224" />
<pointer-type-def type-id="t225" id="t61" />
<pointer-type-def type-id="t226" id="t62" />
<qualified-type-def type-id="t2" const="yes" id="t227" />
<pointer-type-def type-id="t227" id="t24" />
<qualified-type-def type-id="t24" const="yes" id="t228" />
<pointer-type-def type-id="t228" id="t23" />
<qualified-type-def type-id="t124" const="yes" id="t229" />
<pointer-type-def type-id="t229" id="t230" />
<qualified-type-def type-id="t128" const="yes" id="t231" />
<pointer-type-def type-id="t231" id="t232" />
<qualified-type-def type-id="t133" const="yes" id="t233" />
<pointer-type-def type-id="t233" id="t234" />
<qualified-type-def type-id="t137" const="yes" id="t235" />
<pointer-type-def type-id="t235" id="t236" />
<qualified-type-def type-id="t138" const="yes" id="t237" />
<pointer-type-def type-id="t237" id="t238" />
<qualified-type-def type-id="t141" const="yes" id="t239" />
<pointer-type-def type-id="t239" id="t32" />
<qualified-type-def type-id="t144" const="yes" id="t240" />
<pointer-type-def type-id="t240" id="t76" />
<qualified-type-def type-id="t148" const="yes" id="t241" />
<pointer-type-def type-id="t241" id="t242" />
<qualified-type-def type-id="t153" const="yes" id="t243" />
<pointer-type-def type-id="t243" id="t244" />
<qualified-type-def type-id="t157" const="yes" id="t245" />
<pointer-type-def type-id="t245" id="t246" />
<qualified-type-def type-id="t158" const="yes" id="t247" />
<pointer-type-def type-id="t247" id="t248" />
<qualified-type-def type-id="t161" const="yes" id="t249" />
<pointer-type-def type-id="t249" id="t41" />
<qualified-type-def type-id="t163" const="yes" id="t250" />
<pointer-type-def type-id="t250" id="t251" />
<qualified-type-def type-id="t164" const="yes" id="t252" />
<pointer-type-def type-id="t252" id="t253" />
<qualified-type-def type-id="t165" const="yes" id="t254" />
<pointer-type-def type-id="t254" id="t255" />
<qualified-type-def type-id="t173" const="yes" id="t256" />
<pointer-type-def type-id="t256" id="t84" />
<qualified-type-def type-id="t176" const="yes" id="t257" />
<pointer-type-def type-id="t257" id="t258" />
<qualified-type-def type-id="t182" const="yes" id="t259" />
<pointer-type-def type-id="t259" id="t40" />
<qualified-type-def type-id="t187" const="yes" id="t260" />
<pointer-type-def type-id="t260" id="t261" />
<qualified-type-def type-id="t188" const="yes" id="t262" />
<pointer-type-def type-id="t262" id="t263" />
<qualified-type-def type-id="t194" const="yes" id="t264" />
<pointer-type-def type-id="t264" id="t265" />
<qualified-type-def type-id="t195" const="yes" id="t266" />
<pointer-type-def type-id="t266" id="t46" />
<qualified-type-def type-id="t196" const="yes" id="t267" />
<pointer-type-def type-id="t267" id="t268" />
<qualified-type-def type-id="t201" const="yes" id="t269" />
<pointer-type-def type-id="t269" id="t270" />
<qualified-type-def type-id="t202" const="yes" id="t271" />
<pointer-type-def type-id="t271" id="t272" />
<qualified-type-def type-id="t205" const="yes" id="t273" />
<pointer-type-def type-id="t273" id="t96" />
<qualified-type-def type-id="t98" const="yes" id="t274" />
<qualified-type-def type-id="t208" const="yes" id="t275" />
<pointer-type-def type-id="t274" id="t109" />
<pointer-type-def type-id="t275" id="t57" />
<pointer-type-def type-id="t276" id="t53" />
<qualified-type-def type-id="t105" const="yes" id="t277" />
<pointer-type-def type-id="t277" id="t104" />
<pointer-type-def type-id="t278" id="t75" />
<pointer-type-def type-id="t279" id="t77" />
<pointer-type-def type-id="t280" id="t80" />
<pointer-type-def type-id="t281" id="t66" />
<pointer-type-def type-id="t126" id="t282" />
<pointer-type-def type-id="t26" id="t283" />
<pointer-type-def type-id="t284" id="t285" />
<pointer-type-def type-id="t286" id="t74" />
<pointer-type-def type-id="t287" id="t65" />
<pointer-type-def type-id="t288" id="t49" />
<pointer-type-def type-id="t289" id="t30" />
<pointer-type-def type-id="t290" id="t56" />
<pointer-type-def type-id="t291" id="t34" />
<pointer-type-def type-id="t292" id="t51" />
<pointer-type-def type-id="t293" id="t42" />
<pointer-type-def type-id="t294" id="t44" />
<pointer-type-def type-id="t295" id="t130" />
<pointer-type-def type-id="t296" id="t79" />
<pointer-type-def type-id="t297" id="t106" />
<pointer-type-def type-id="t60" id="t298" />
<pointer-type-def type-id="t299" id="t48" />
<pointer-type-def type-id="t300" id="t50" />
<pointer-type-def type-id="t301" id="t52" />
<pointer-type-def type-id="t302" id="t18" />
<pointer-type-def type-id="t303" id="t197" />
<pointer-type-def type-id="t304" id="t63" />
<pointer-type-def type-id="t305" id="t43" />
<pointer-type-def type-id="t306" id="t88" />
<pointer-type-def type-id="t307" id="t90" />
<pointer-type-def type-id="t308" id="t89" />
<pointer-type-def type-id="t309" id="t38" />
<pointer-type-def type-id="t310" id="t28" />
<pointer-type-def type-id="t311" id="t17" />
<pointer-type-def type-id="t28" id="t312" />
<pointer-type-def type-id="t127" id="t313" />
<pointer-type-def type-id="t128" id="t314" />
<pointer-type-def type-id="t129" id="t315" />
<pointer-type-def type-id="t133" id="t316" />
<pointer-type-def type-id="t316" id="t317" />
<pointer-type-def type-id="t135" id="t318" />
<pointer-type-def type-id="t318" id="t319" />
<pointer-type-def type-id="t137" id="t320" />
<pointer-type-def type-id="t321" id="t81" />
<pointer-type-def type-id="t320" id="t322" />
<pointer-type-def type-id="t138" id="t323" />
<pointer-type-def type-id="t139" id="t324" />
<pointer-type-def type-id="t325" id="t112" />
<pointer-type-def type-id="t140" id="t326" />
<pointer-type-def type-id="t93" id="t327" />
<pointer-type-def type-id="t141" id="t328" />
<pointer-type-def type-id="t143" id="t329" />
<pointer-type-def type-id="t330" id="t70" />
<pointer-type-def type-id="t144" id="t331" />
<pointer-type-def type-id="t146" id="t332" />
<pointer-type-def type-id="t332" id="t333" />
<pointer-type-def type-id="t148" id="t334" />
<pointer-type-def type-id="t334" id="t335" />
<pointer-type-def type-id="t36" id="t37" />
<pointer-type-def type-id="t149" id="t336" />
<pointer-type-def type-id="t151" id="t337" />
<pointer-type-def type-id="t337" id="t338" />
<pointer-type-def type-id="t153" id="t339" />
<pointer-type-def type-id="t339" id="t340" />
<pointer-type-def type-id="t155" id="t341" />
<pointer-type-def type-id="t341" id="t342" />
<pointer-type-def type-id="t157" id="t343" />
<pointer-type-def type-id="t343" id="t344" />
<pointer-type-def type-id="t158" id="t345" />
<pointer-type-def type-id="t160" id="t59" />
<pointer-type-def type-id="t346" id="t71" />
<pointer-type-def type-id="t347" id="t54" />
<pointer-type-def type-id="t59" id="t348" />
<pointer-type-def type-id="t161" id="t349" />
<pointer-type-def type-id="t162" id="t350" />
<pointer-type-def type-id="t163" id="t351" />
<pointer-type-def type-id="t164" id="t352" />
<pointer-type-def type-id="t165" id="t353" />
<pointer-type-def type-id="t166" id="t354" />
<pointer-type-def type-id="t168" id="t355" />
<pointer-type-def type-id="t355" id="t356" />
<pointer-type-def type-id="t170" id="t357" />
<pointer-type-def type-id="t357" id="t358" />
<pointer-type-def type-id="t172" id="t359" />
<pointer-type-def type-id="t359" id="t360" />
<pointer-type-def type-id="t173" id="t361" />
<pointer-type-def type-id="t176" id="t362" />
<pointer-type-def type-id="t362" id="t363" />
<pointer-type-def type-id="t177" id="t364" />
<pointer-type-def type-id="t181" id="t365" />
<pointer-type-def type-id="t365" id="t366" />
<pointer-type-def type-id="t182" id="t367" />
<pointer-type-def type-id="t184" id="t368" />
<pointer-type-def type-id="t368" id="t369" />
<pointer-type-def type-id="t186" id="t370" />
<pointer-type-def type-id="t370" id="t371" />
<pointer-type-def type-id="t187" id="t372" />
<pointer-type-def type-id="t188" id="t373" />
<pointer-type-def type-id="t190" id="t374" />
<pointer-type-def type-id="t374" id="t375" />
<pointer-type-def type-id="t192" id="t376" />
<pointer-type-def type-id="t376" id="t377" />
<pointer-type-def type-id="t194" id="t92" />
<pointer-type-def type-id="t195" id="t378" />
<pointer-type-def type-id="t196" id="t379" />
<pointer-type-def type-id="t199" id="t380" />
<pointer-type-def type-id="t201" id="t381" />
<pointer-type-def type-id="t381" id="t382" />
<pointer-type-def type-id="t202" id="t383" />
<pointer-type-def type-id="t204" id="t384" />
<pointer-type-def type-id="t384" id="t385" />
<pointer-type-def type-id="t205" id="t386" />
<pointer-type-def type-id="t207" id="t387" />
<pointer-type-def type-id="t387" id="t388" />
<pointer-type-def type-id="t208" id="t389" />
<pointer-type-def type-id="t100" id="t101" />
<pointer-type-def type-id="t209" id="t390" />
<pointer-type-def type-id="t101" id="t102" />
<pointer-type-def type-id="t21" id="t391" />
<pointer-type-def type-id="t210" id="t392" />
<pointer-type-def type-id="t212" id="t393" />
<pointer-type-def type-id="t393" id="t394" />
<pointer-type-def type-id="t214" id="t395" />
<class-decl name="PyObject" is-struct="yes" is-declaration-only="yes" id="t114" />
<class-decl name="lua_State" is-struct="yes" is-declaration-only="yes" id="t125" />
<class-decl name="wk_bound" is-struct="yes" is-declaration-only="yes" id="t132" />
<class-decl name="wk_broadcast" is-struct="yes" is-declaration-only="yes" id="t134" />
<class-decl name="wk_channel" is-struct="yes" is-declaration-only="yes" id="t136" />
<class-decl name="wk_error_detail" is-struct="yes" is-declaration-only="yes" id="t325" />
<class-decl name="wk_handle" is-struct="yes" is-declaration-only="yes" id="t142" />
<class-decl name="wk_interval" is-struct="yes" is-declaration-only="yes" id="t145" />
<class-decl name="wk_io" is-struct="yes" is-declaration-only="yes" id="t147" />
<class-decl name="wk_join" is-struct="yes" is-declaration-only="yes" id="t150" />
<class-decl name="wk_join_set" is-struct="yes" is-declaration-only="yes" id="t152" />
<class-decl name="wk_listener" is-struct="yes" is-declaration-only="yes" id="t154" />
<class-decl name="wk_local_pool" is-struct="yes" is-declaration-only="yes" id="t156" />
<class-decl name="wk_local_set" is-struct="yes" is-declaration-only="yes" id="t159" />
<class-decl name="wk_mutex" is-struct="yes" is-declaration-only="yes" id="t167" />
<class-decl name="wk_notify" is-struct="yes" is-declaration-only="yes" id="t169" />
<class-decl name="wk_oneshot" is-struct="yes" is-declaration-only="yes" id="t171" />
<class-decl name="wk_process" is-struct="yes" is-declaration-only="yes" id="t175" />
<class-decl name="wk_runtime" is-struct="yes" is-declaration-only="yes" id="t180" />
<class-decl name="wk_semaphore" is-struct="yes" is-declaration-only="yes" id="t183" />
<class-decl name="wk_signal" is-struct="yes" is-declaration-only="yes" id="t185" />
<class-decl name="wk_stream" is-struct="yes" is-declaration-only="yes" id="t189" />
<class-decl name="wk_subscriber" is-struct="yes" is-declaration-only="yes" id="t191" />
<class-decl name="wk_task" is-struct="yes" is-declaration-only="yes" id="t193" />
<class-decl name="wk_timer" is-struct="yes" is-declaration-only="yes" id="t200" />
<class-decl name="wk_tls_context" is-struct="yes" is-declaration-only="yes" id="t203" />
<class-decl name="wk_udp" is-struct="yes" is-declaration-only="yes" id="t206" />
<class-decl name="wk_watch" is-struct="yes" is-declaration-only="yes" id="t211" />
<class-decl name="wk_worker" is-struct="yes" is-declaration-only="yes" id="t213" />
<type-decl name="void" id="t310" />
<function-decl name="wk_version" elf-symbol-id="wk_version">
<return type-id="t16" />
</function-decl>
<function-decl name="wk_status_name" elf-symbol-id="wk_status_name">
<parameter type-id="t113" />
<return type-id="t24" />
</function-decl>
<function-decl name="wk_status_message" elf-symbol-id="wk_status_message">
<parameter type-id="t113" />
<return type-id="t24" />
</function-decl>
<function-decl name="wk_status_from_errno" elf-symbol-id="wk_status_from_errno">
<parameter type-id="t123" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_status_to_errno" elf-symbol-id="wk_status_to_errno">
<parameter type-id="t113" />
<return type-id="t123" />
</function-decl>
<function-decl name="wk_set_allocator" elf-symbol-id="wk_set_allocator">
<parameter type-id="t232" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_alloc" elf-symbol-id="wk_alloc">
<parameter type-id="t26" />
<return type-id="t28" />
</function-decl>
<function-decl name="wk_free" elf-symbol-id="wk_free">
<parameter type-id="t28" />
<parameter type-id="t26" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_nil" elf-symbol-id="wk_nil">
<return type-id="t208" />
</function-decl>
<function-decl name="wk_bool" elf-symbol-id="wk_bool">
<parameter type-id="t1" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_integer" elf-symbol-id="wk_integer">
<parameter type-id="t124" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_float" elf-symbol-id="wk_float">
<parameter type-id="t8" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_host" elf-symbol-id="wk_host">
<parameter type-id="t76" />
<parameter type-id="t28" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_text" elf-symbol-id="wk_text">
<parameter type-id="t24" />
<parameter type-id="t26" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_bytes" elf-symbol-id="wk_bytes">
<parameter type-id="t28" />
<parameter type-id="t26" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_list" elf-symbol-id="wk_list">
<parameter type-id="t389" />
<parameter type-id="t26" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_map" elf-symbol-id="wk_map">
<parameter type-id="t389" />
<parameter type-id="t26" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_error" elf-symbol-id="wk_error">
<parameter type-id="t113" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_error_new" elf-symbol-id="wk_error_new">
<parameter type-id="t113" />
<parameter type-id="t24" />
<parameter type-id="t208" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_error_status" elf-symbol-id="wk_error_status">
<parameter type-id="t57" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_error_message" elf-symbol-id="wk_error_message">
<parameter type-id="t57" />
<return type-id="t24" />
</function-decl>
<function-decl name="wk_error_cause" elf-symbol-id="wk_error_cause">
<parameter type-id="t57" />
<return type-id="t57" />
</function-decl>
<function-decl name="wk_value_is_send" elf-symbol-id="wk_value_is_send">
<parameter type-id="t57" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_value_clone" elf-symbol-id="wk_value_clone">
<parameter type-id="t57" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_value_take_host" elf-symbol-id="wk_value_take_host">
<parameter type-id="t389" />
<parameter type-id="t76" />
<return type-id="t28" />
</function-decl>
<function-decl name="wk_value_drop" elf-symbol-id="wk_value_drop">
<parameter type-id="t389" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_waker_clone" elf-symbol-id="wk_waker_clone">
<parameter type-id="t21" />
<return type-id="t21" />
</function-decl>
<function-decl name="wk_waker_wake" elf-symbol-id="wk_waker_wake">
<parameter type-id="t21" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_waker_drop" elf-symbol-id="wk_waker_drop">
<parameter type-id="t21" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_waker_equal" elf-symbol-id="wk_waker_equal">
<parameter type-id="t21" />
<parameter type-id="t21" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_atomic_waker_register" elf-symbol-id="wk_atomic_waker_register">
<parameter type-id="t315" />
<parameter type-id="t21" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_atomic_waker_wake" elf-symbol-id="wk_atomic_waker_wake">
<parameter type-id="t315" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_atomic_waker_clear" elf-symbol-id="wk_atomic_waker_clear">
<parameter type-id="t315" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_context_new" elf-symbol-id="wk_context_new">
<parameter type-id="t21" />
<return type-id="t139" />
</function-decl>
<function-decl name="wk_future_poll" elf-symbol-id="wk_future_poll">
<parameter type-id="t93" />
<parameter type-id="t324" />
<parameter type-id="t389" />
<return type-id="t174" />
</function-decl>
<function-decl name="wk_future_cancel" elf-symbol-id="wk_future_cancel">
<parameter type-id="t93" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_future_drop" elf-symbol-id="wk_future_drop">
<parameter type-id="t327" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_future_is_send" elf-symbol-id="wk_future_is_send">
<parameter type-id="t93" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_ready" elf-symbol-id="wk_ready">
<parameter type-id="t208" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_failed" elf-symbol-id="wk_failed">
<parameter type-id="t208" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fail" elf-symbol-id="wk_fail">
<parameter type-id="t113" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_poll_fail" elf-symbol-id="wk_poll_fail">
<parameter type-id="t389" />
<parameter type-id="t113" />
<return type-id="t174" />
</function-decl>
<function-decl name="wk_yield" elf-symbol-id="wk_yield">
<parameter type-id="t324" />
<return type-id="t174" />
</function-decl>
<function-decl name="wk_yield_now" elf-symbol-id="wk_yield_now">
<return type-id="t93" />
</function-decl>
<function-decl name="wk_coop_proceed" elf-symbol-id="wk_coop_proceed">
<parameter type-id="t324" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_coop_spend" elf-symbol-id="wk_coop_spend">
<parameter type-id="t324" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_block_on" elf-symbol-id="wk_block_on">
<parameter type-id="t93" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_is_polling" elf-symbol-id="wk_is_polling">
<return type-id="t1" />
</function-decl>
<function-decl name="wk_join_poll" elf-symbol-id="wk_join_poll">
<parameter type-id="t337" />
<parameter type-id="t324" />
<parameter type-id="t389" />
<return type-id="t174" />
</function-decl>
<function-decl name="wk_join_detach" elf-symbol-id="wk_join_detach">
<parameter type-id="t337" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_join_future" elf-symbol-id="wk_join_future">
<parameter type-id="t337" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_join_owned" elf-symbol-id="wk_join_owned">
<parameter type-id="t337" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_join_task" elf-symbol-id="wk_join_task">
<parameter type-id="t337" />
<return type-id="t92" />
</function-decl>
<function-decl name="wk_task_current" elf-symbol-id="wk_task_current">
<return type-id="t92" />
</function-decl>
<function-decl name="wk_task_retain" elf-symbol-id="wk_task_retain">
<parameter type-id="t92" />
<return type-id="t92" />
</function-decl>
<function-decl name="wk_task_release" elf-symbol-id="wk_task_release">
<parameter type-id="t92" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_task_cancel" elf-symbol-id="wk_task_cancel">
<parameter type-id="t92" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_task_abort" elf-symbol-id="wk_task_abort">
<parameter type-id="t92" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_task_is_done" elf-symbol-id="wk_task_is_done">
<parameter type-id="t265" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_task_id" elf-symbol-id="wk_task_id">
<parameter type-id="t265" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_task_name" elf-symbol-id="wk_task_name">
<parameter type-id="t265" />
<return type-id="t24" />
</function-decl>
<function-decl name="wk_task_site" elf-symbol-id="wk_task_site">
<parameter type-id="t265" />
<return type-id="t24" />
</function-decl>
<function-decl name="wk_task_waker" elf-symbol-id="wk_task_waker">
<parameter type-id="t92" />
<return type-id="t21" />
</function-decl>
<function-decl name="wk_runtime_new" elf-symbol-id="wk_runtime_new">
<parameter type-id="t40" />
<parameter type-id="t366" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_runtime_block_on" elf-symbol-id="wk_runtime_block_on">
<parameter type-id="t365" />
<parameter type-id="t93" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_runtime_shutdown" elf-symbol-id="wk_runtime_shutdown">
<parameter type-id="t365" />
<parameter type-id="t60" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_runtime_free" elf-symbol-id="wk_runtime_free">
<parameter type-id="t365" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_runtime_handle" elf-symbol-id="wk_runtime_handle">
<parameter type-id="t365" />
<return type-id="t329" />
</function-decl>
<function-decl name="wk_handle_retain" elf-symbol-id="wk_handle_retain">
<parameter type-id="t329" />
<return type-id="t329" />
</function-decl>
<function-decl name="wk_handle_release" elf-symbol-id="wk_handle_release">
<parameter type-id="t329" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_handle_current" elf-symbol-id="wk_handle_current">
<return type-id="t329" />
</function-decl>
<function-decl name="wk_handle_enter" elf-symbol-id="wk_handle_enter">
<parameter type-id="t329" />
<return type-id="t329" />
</function-decl>
<function-decl name="wk_handle_leave" elf-symbol-id="wk_handle_leave">
<parameter type-id="t329" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_handle_block_on" elf-symbol-id="wk_handle_block_on">
<parameter type-id="t329" />
<parameter type-id="t93" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_handle_holds_core" elf-symbol-id="wk_handle_holds_core">
<parameter type-id="t329" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_handle_is_closed" elf-symbol-id="wk_handle_is_closed">
<parameter type-id="t329" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_handle_interrupt" elf-symbol-id="wk_handle_interrupt">
<parameter type-id="t329" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_handle_random" elf-symbol-id="wk_handle_random">
<parameter type-id="t329" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_spawn" elf-symbol-id="wk_spawn">
<parameter type-id="t329" />
<parameter type-id="t93" />
<parameter type-id="t338" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_spawn_with" elf-symbol-id="wk_spawn_with">
<parameter type-id="t329" />
<parameter type-id="t93" />
<parameter type-id="t263" />
<parameter type-id="t338" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_schedule" elf-symbol-id="wk_schedule">
<parameter type-id="t329" />
<parameter type-id="t336" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_spawn_blocking" elf-symbol-id="wk_spawn_blocking">
<parameter type-id="t329" />
<parameter type-id="t131" />
<parameter type-id="t28" />
<parameter type-id="t18" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_local_set_new" elf-symbol-id="wk_local_set_new">
<parameter type-id="t41" />
<parameter type-id="t348" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_set_free" elf-symbol-id="wk_local_set_free">
<parameter type-id="t59" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_local_set_retain" elf-symbol-id="wk_local_set_retain">
<parameter type-id="t59" />
<return type-id="t59" />
</function-decl>
<function-decl name="wk_local_set_release" elf-symbol-id="wk_local_set_release">
<parameter type-id="t59" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_local_set_check" elf-symbol-id="wk_local_set_check">
<parameter type-id="t59" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_set_attach" elf-symbol-id="wk_local_set_attach">
<parameter type-id="t59" />
<parameter type-id="t329" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_set_handle" elf-symbol-id="wk_local_set_handle">
<parameter type-id="t59" />
<return type-id="t329" />
</function-decl>
<function-decl name="wk_local_set_spawn" elf-symbol-id="wk_local_set_spawn">
<parameter type-id="t59" />
<parameter type-id="t93" />
<parameter type-id="t263" />
<parameter type-id="t338" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_spawn_local" elf-symbol-id="wk_spawn_local">
<parameter type-id="t93" />
<parameter type-id="t338" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_set_current" elf-symbol-id="wk_local_set_current">
<return type-id="t59" />
</function-decl>
<function-decl name="wk_local_set_enter" elf-symbol-id="wk_local_set_enter">
<parameter type-id="t59" />
<return type-id="t59" />
</function-decl>
<function-decl name="wk_local_set_leave" elf-symbol-id="wk_local_set_leave">
<parameter type-id="t59" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_local_set_join" elf-symbol-id="wk_local_set_join">
<parameter type-id="t59" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_local_set_run_until" elf-symbol-id="wk_local_set_run_until">
<parameter type-id="t59" />
<parameter type-id="t93" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_local_set_close" elf-symbol-id="wk_local_set_close">
<parameter type-id="t59" />
<parameter type-id="t93" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_semaphore_new" elf-symbol-id="wk_semaphore_new">
<parameter type-id="t60" />
<parameter type-id="t369" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_semaphore_retain" elf-symbol-id="wk_semaphore_retain">
<parameter type-id="t368" />
<return type-id="t368" />
</function-decl>
<function-decl name="wk_semaphore_release" elf-symbol-id="wk_semaphore_release">
<parameter type-id="t368" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_semaphore_close" elf-symbol-id="wk_semaphore_close">
<parameter type-id="t368" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_semaphore_is_closed" elf-symbol-id="wk_semaphore_is_closed">
<parameter type-id="t368" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_semaphore_available" elf-symbol-id="wk_semaphore_available">
<parameter type-id="t368" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_semaphore_acquire" elf-symbol-id="wk_semaphore_acquire">
<parameter type-id="t368" />
<parameter type-id="t60" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_semaphore_try_take" elf-symbol-id="wk_semaphore_try_take">
<parameter type-id="t368" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_semaphore_poll_take" elf-symbol-id="wk_semaphore_poll_take">
<parameter type-id="t368" />
<parameter type-id="t390" />
<parameter type-id="t324" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_semaphore_leave" elf-symbol-id="wk_semaphore_leave">
<parameter type-id="t368" />
<parameter type-id="t390" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_semaphore_give" elf-symbol-id="wk_semaphore_give">
<parameter type-id="t368" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_mutex_new" elf-symbol-id="wk_mutex_new">
<parameter type-id="t356" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_mutex_retain" elf-symbol-id="wk_mutex_retain">
<parameter type-id="t355" />
<return type-id="t355" />
</function-decl>
<function-decl name="wk_mutex_release" elf-symbol-id="wk_mutex_release">
<parameter type-id="t355" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_mutex_lock" elf-symbol-id="wk_mutex_lock">
<parameter type-id="t355" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_mutex_try_lock" elf-symbol-id="wk_mutex_try_lock">
<parameter type-id="t355" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_mutex_is_locked" elf-symbol-id="wk_mutex_is_locked">
<parameter type-id="t355" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_bound_new" elf-symbol-id="wk_bound_new">
<parameter type-id="t59" />
<parameter type-id="t76" />
<parameter type-id="t28" />
<parameter type-id="t317" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_bound_retain" elf-symbol-id="wk_bound_retain">
<parameter type-id="t316" />
<return type-id="t316" />
</function-decl>
<function-decl name="wk_bound_release" elf-symbol-id="wk_bound_release">
<parameter type-id="t316" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_bound_get" elf-symbol-id="wk_bound_get">
<parameter type-id="t316" />
<parameter type-id="t312" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_bound_call" elf-symbol-id="wk_bound_call">
<parameter type-id="t316" />
<parameter type-id="t140" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_bound_type" elf-symbol-id="wk_bound_type">
<parameter type-id="t234" />
<return type-id="t76" />
</function-decl>
<function-decl name="wk_bound_local_set" elf-symbol-id="wk_bound_local_set">
<parameter type-id="t234" />
<return type-id="t59" />
</function-decl>
<function-decl name="wk_bound_mutex" elf-symbol-id="wk_bound_mutex">
<parameter type-id="t234" />
<return type-id="t355" />
</function-decl>
<function-decl name="wk_bound_to_value" elf-symbol-id="wk_bound_to_value">
<parameter type-id="t316" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_bound_from_value" elf-symbol-id="wk_bound_from_value">
<parameter type-id="t57" />
<return type-id="t316" />
</function-decl>
<function-decl name="wk_broadcast_new" elf-symbol-id="wk_broadcast_new">
<parameter type-id="t26" />
<parameter type-id="t319" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_broadcast_retain" elf-symbol-id="wk_broadcast_retain">
<parameter type-id="t318" />
<return type-id="t318" />
</function-decl>
<function-decl name="wk_broadcast_release" elf-symbol-id="wk_broadcast_release">
<parameter type-id="t318" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_broadcast_close" elf-symbol-id="wk_broadcast_close">
<parameter type-id="t318" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_broadcast_send" elf-symbol-id="wk_broadcast_send">
<parameter type-id="t318" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_broadcast_subscribe" elf-symbol-id="wk_broadcast_subscribe">
<parameter type-id="t318" />
<parameter type-id="t377" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_watch_new" elf-symbol-id="wk_watch_new">
<parameter type-id="t208" />
<parameter type-id="t394" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_watch_retain" elf-symbol-id="wk_watch_retain">
<parameter type-id="t393" />
<return type-id="t393" />
</function-decl>
<function-decl name="wk_watch_release" elf-symbol-id="wk_watch_release">
<parameter type-id="t393" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_watch_close" elf-symbol-id="wk_watch_close">
<parameter type-id="t393" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_watch_set" elf-symbol-id="wk_watch_set">
<parameter type-id="t393" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_watch_get" elf-symbol-id="wk_watch_get">
<parameter type-id="t393" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_watch_subscribe" elf-symbol-id="wk_watch_subscribe">
<parameter type-id="t393" />
<parameter type-id="t377" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_subscriber_free" elf-symbol-id="wk_subscriber_free">
<parameter type-id="t376" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_subscriber_recv" elf-symbol-id="wk_subscriber_recv">
<parameter type-id="t376" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_subscriber_try_recv" elf-symbol-id="wk_subscriber_try_recv">
<parameter type-id="t376" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_subscriber_missed" elf-symbol-id="wk_subscriber_missed">
<parameter type-id="t376" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_channel_new" elf-symbol-id="wk_channel_new">
<parameter type-id="t26" />
<parameter type-id="t16" />
<parameter type-id="t322" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_channel_retain" elf-symbol-id="wk_channel_retain">
<parameter type-id="t320" />
<return type-id="t320" />
</function-decl>
<function-decl name="wk_channel_release" elf-symbol-id="wk_channel_release">
<parameter type-id="t320" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_channel_close" elf-symbol-id="wk_channel_close">
<parameter type-id="t320" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_channel_retain_sender" elf-symbol-id="wk_channel_retain_sender">
<parameter type-id="t320" />
<return type-id="t320" />
</function-decl>
<function-decl name="wk_channel_release_sender" elf-symbol-id="wk_channel_release_sender">
<parameter type-id="t320" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_channel_length" elf-symbol-id="wk_channel_length">
<parameter type-id="t320" />
<return type-id="t26" />
</function-decl>
<function-decl name="wk_channel_capacity" elf-symbol-id="wk_channel_capacity">
<parameter type-id="t236" />
<return type-id="t26" />
</function-decl>
<function-decl name="wk_channel_is_closed" elf-symbol-id="wk_channel_is_closed">
<parameter type-id="t320" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_channel_is_local" elf-symbol-id="wk_channel_is_local">
<parameter type-id="t236" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_channel_visit" elf-symbol-id="wk_channel_visit">
<parameter type-id="t320" />
<parameter type-id="t285" />
<parameter type-id="t28" />
<return type-id="t123" />
</function-decl>
<function-decl name="wk_channel_send" elf-symbol-id="wk_channel_send">
<parameter type-id="t320" />
<parameter type-id="t208" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_channel_recv" elf-symbol-id="wk_channel_recv">
<parameter type-id="t320" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_channel_try_send" elf-symbol-id="wk_channel_try_send">
<parameter type-id="t320" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_channel_try_recv" elf-symbol-id="wk_channel_try_recv">
<parameter type-id="t320" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_channel_poll_send" elf-symbol-id="wk_channel_poll_send">
<parameter type-id="t320" />
<parameter type-id="t390" />
<parameter type-id="t324" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_channel_poll_recv" elf-symbol-id="wk_channel_poll_recv">
<parameter type-id="t320" />
<parameter type-id="t390" />
<parameter type-id="t324" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_channel_leave" elf-symbol-id="wk_channel_leave">
<parameter type-id="t320" />
<parameter type-id="t390" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_channel_send_blocking" elf-symbol-id="wk_channel_send_blocking">
<parameter type-id="t320" />
<parameter type-id="t389" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_channel_recv_blocking" elf-symbol-id="wk_channel_recv_blocking">
<parameter type-id="t320" />
<parameter type-id="t389" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_channel_to_value" elf-symbol-id="wk_channel_to_value">
<parameter type-id="t320" />
<return type-id="t208" />
</function-decl>
<function-decl name="wk_channel_from_value" elf-symbol-id="wk_channel_from_value">
<parameter type-id="t57" />
<return type-id="t320" />
</function-decl>
<function-decl name="wk_timeout" elf-symbol-id="wk_timeout">
<parameter type-id="t329" />
<parameter type-id="t60" />
<parameter type-id="t93" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_timeout_at" elf-symbol-id="wk_timeout_at">
<parameter type-id="t329" />
<parameter type-id="t60" />
<parameter type-id="t93" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_select" elf-symbol-id="wk_select">
<parameter type-id="t329" />
<parameter type-id="t327" />
<parameter type-id="t26" />
<parameter type-id="t283" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_select_biased" elf-symbol-id="wk_select_biased">
<parameter type-id="t327" />
<parameter type-id="t26" />
<parameter type-id="t283" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_join_all" elf-symbol-id="wk_join_all">
<parameter type-id="t327" />
<parameter type-id="t26" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_runtime_tick" elf-symbol-id="wk_runtime_tick">
<parameter type-id="t365" />
<parameter type-id="t60" />
<parameter type-id="t380" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_runtime_fd" elf-symbol-id="wk_runtime_fd">
<parameter type-id="t365" />
<return type-id="t123" />
</function-decl>
<function-decl name="wk_runtime_next_timeout" elf-symbol-id="wk_runtime_next_timeout">
<parameter type-id="t365" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_runtime_set_wake" elf-symbol-id="wk_runtime_set_wake">
<parameter type-id="t365" />
<parameter type-id="t18" />
<parameter type-id="t28" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_stream_from_fd" elf-symbol-id="wk_stream_from_fd">
<parameter type-id="t329" />
<parameter type-id="t123" />
<parameter type-id="t375" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_stream_share_fd" elf-symbol-id="wk_stream_share_fd">
<parameter type-id="t329" />
<parameter type-id="t123" />
<parameter type-id="t375" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_stream_take" elf-symbol-id="wk_stream_take">
<parameter type-id="t389" />
<return type-id="t374" />
</function-decl>
<function-decl name="wk_stream_retain" elf-symbol-id="wk_stream_retain">
<parameter type-id="t374" />
<return type-id="t374" />
</function-decl>
<function-decl name="wk_stream_release" elf-symbol-id="wk_stream_release">
<parameter type-id="t374" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_stream_close" elf-symbol-id="wk_stream_close">
<parameter type-id="t374" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_stream_fd" elf-symbol-id="wk_stream_fd">
<parameter type-id="t374" />
<return type-id="t123" />
</function-decl>
<function-decl name="wk_stream_set_limit" elf-symbol-id="wk_stream_set_limit">
<parameter type-id="t374" />
<parameter type-id="t26" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_stream_read" elf-symbol-id="wk_stream_read">
<parameter type-id="t374" />
<parameter type-id="t28" />
<parameter type-id="t26" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_read_exact" elf-symbol-id="wk_stream_read_exact">
<parameter type-id="t374" />
<parameter type-id="t26" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_read_until" elf-symbol-id="wk_stream_read_until">
<parameter type-id="t374" />
<parameter type-id="t28" />
<parameter type-id="t26" />
<parameter type-id="t1" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_read_line" elf-symbol-id="wk_stream_read_line">
<parameter type-id="t374" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_read_all" elf-symbol-id="wk_stream_read_all">
<parameter type-id="t374" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_read_formats" elf-symbol-id="wk_stream_read_formats">
<parameter type-id="t374" />
<parameter type-id="t230" />
<parameter type-id="t26" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_write" elf-symbol-id="wk_stream_write">
<parameter type-id="t374" />
<parameter type-id="t28" />
<parameter type-id="t26" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_write_value" elf-symbol-id="wk_stream_write_value">
<parameter type-id="t374" />
<parameter type-id="t208" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_shutdown" elf-symbol-id="wk_stream_shutdown">
<parameter type-id="t374" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_poll_read" elf-symbol-id="wk_stream_poll_read">
<parameter type-id="t374" />
<parameter type-id="t324" />
<parameter type-id="t28" />
<parameter type-id="t26" />
<parameter type-id="t283" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_stream_poll_write" elf-symbol-id="wk_stream_poll_write">
<parameter type-id="t374" />
<parameter type-id="t324" />
<parameter type-id="t28" />
<parameter type-id="t26" />
<parameter type-id="t283" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_stream_poll_flush" elf-symbol-id="wk_stream_poll_flush">
<parameter type-id="t374" />
<parameter type-id="t324" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_fd_ready" elf-symbol-id="wk_fd_ready">
<parameter type-id="t329" />
<parameter type-id="t123" />
<parameter type-id="t16" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_open" elf-symbol-id="wk_fs_open">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t16" />
<parameter type-id="t16" />
<parameter type-id="t60" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_stream_seek" elf-symbol-id="wk_stream_seek">
<parameter type-id="t374" />
<parameter type-id="t16" />
<parameter type-id="t124" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_read" elf-symbol-id="wk_fs_read">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t26" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_write" elf-symbol-id="wk_fs_write">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t208" />
<parameter type-id="t16" />
<parameter type-id="t16" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_stat" elf-symbol-id="wk_fs_stat">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t1" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_list" elf-symbol-id="wk_fs_list">
<parameter type-id="t329" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_make_directory" elf-symbol-id="wk_fs_make_directory">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t16" />
<parameter type-id="t1" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_remove" elf-symbol-id="wk_fs_remove">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t1" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_rename" elf-symbol-id="wk_fs_rename">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_symlink" elf-symbol-id="wk_fs_symlink">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_set_permissions" elf-symbol-id="wk_fs_set_permissions">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t16" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_read_link" elf-symbol-id="wk_fs_read_link">
<parameter type-id="t329" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_real_path" elf-symbol-id="wk_fs_real_path">
<parameter type-id="t329" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_fs_make_temporary_directory" elf-symbol-id="wk_fs_make_temporary_directory">
<parameter type-id="t329" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_now" elf-symbol-id="wk_now">
<parameter type-id="t329" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_deadline" elf-symbol-id="wk_deadline">
<parameter type-id="t329" />
<parameter type-id="t60" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_duration_from_seconds" elf-symbol-id="wk_duration_from_seconds">
<parameter type-id="t8" />
<parameter type-id="t298" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_clock_set_mode" elf-symbol-id="wk_clock_set_mode">
<parameter type-id="t329" />
<parameter type-id="t16" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_clock_advance" elf-symbol-id="wk_clock_advance">
<parameter type-id="t329" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_sleep" elf-symbol-id="wk_sleep">
<parameter type-id="t329" />
<parameter type-id="t60" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_sleep_until" elf-symbol-id="wk_sleep_until">
<parameter type-id="t329" />
<parameter type-id="t60" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_timer_new" elf-symbol-id="wk_timer_new">
<parameter type-id="t329" />
<parameter type-id="t60" />
<parameter type-id="t382" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_timer_free" elf-symbol-id="wk_timer_free">
<parameter type-id="t381" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_timer_reset" elf-symbol-id="wk_timer_reset">
<parameter type-id="t381" />
<parameter type-id="t60" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_timer_deadline" elf-symbol-id="wk_timer_deadline">
<parameter type-id="t270" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_timer_poll" elf-symbol-id="wk_timer_poll">
<parameter type-id="t381" />
<parameter type-id="t21" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_schedule_at" elf-symbol-id="wk_schedule_at">
<parameter type-id="t329" />
<parameter type-id="t336" />
<parameter type-id="t60" />
<parameter type-id="t382" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_unschedule" elf-symbol-id="wk_unschedule">
<parameter type-id="t381" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_interval_new" elf-symbol-id="wk_interval_new">
<parameter type-id="t329" />
<parameter type-id="t60" />
<parameter type-id="t60" />
<parameter type-id="t16" />
<parameter type-id="t333" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_interval_free" elf-symbol-id="wk_interval_free">
<parameter type-id="t332" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_interval_tick" elf-symbol-id="wk_interval_tick">
<parameter type-id="t332" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_interval_poll" elf-symbol-id="wk_interval_poll">
<parameter type-id="t332" />
<parameter type-id="t324" />
<parameter type-id="t298" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_interval_reset" elf-symbol-id="wk_interval_reset">
<parameter type-id="t332" />
<parameter type-id="t60" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_join_set_new" elf-symbol-id="wk_join_set_new">
<parameter type-id="t340" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_join_set_free" elf-symbol-id="wk_join_set_free">
<parameter type-id="t339" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_join_set_add" elf-symbol-id="wk_join_set_add">
<parameter type-id="t339" />
<parameter type-id="t337" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_join_set_spawn" elf-symbol-id="wk_join_set_spawn">
<parameter type-id="t339" />
<parameter type-id="t329" />
<parameter type-id="t93" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_join_set_spawn_local" elf-symbol-id="wk_join_set_spawn_local">
<parameter type-id="t339" />
<parameter type-id="t93" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_join_set_length" elf-symbol-id="wk_join_set_length">
<parameter type-id="t244" />
<return type-id="t26" />
</function-decl>
<function-decl name="wk_join_set_poll" elf-symbol-id="wk_join_set_poll">
<parameter type-id="t339" />
<parameter type-id="t324" />
<parameter type-id="t298" />
<parameter type-id="t389" />
<return type-id="t174" />
</function-decl>
<function-decl name="wk_join_set_next" elf-symbol-id="wk_join_set_next">
<parameter type-id="t339" />
<parameter type-id="t298" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_join_set_shutdown" elf-symbol-id="wk_join_set_shutdown">
<parameter type-id="t339" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_join_set_cancel_all" elf-symbol-id="wk_join_set_cancel_all">
<parameter type-id="t339" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_join_set_abort_all" elf-symbol-id="wk_join_set_abort_all">
<parameter type-id="t339" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_join_set_detach_all" elf-symbol-id="wk_join_set_detach_all">
<parameter type-id="t339" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_local_pool_new" elf-symbol-id="wk_local_pool_new">
<parameter type-id="t248" />
<parameter type-id="t344" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_pool_shutdown" elf-symbol-id="wk_local_pool_shutdown">
<parameter type-id="t343" />
<parameter type-id="t60" />
<parameter type-id="t60" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_pool_free" elf-symbol-id="wk_local_pool_free">
<parameter type-id="t343" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_local_pool_threads" elf-symbol-id="wk_local_pool_threads">
<parameter type-id="t246" />
<return type-id="t16" />
</function-decl>
<function-decl name="wk_local_pool_load" elf-symbol-id="wk_local_pool_load">
<parameter type-id="t343" />
<parameter type-id="t16" />
<return type-id="t60" />
</function-decl>
<function-decl name="wk_spawn_pinned" elf-symbol-id="wk_spawn_pinned">
<parameter type-id="t343" />
<parameter type-id="t140" />
<parameter type-id="t338" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_spawn_pinned_on" elf-symbol-id="wk_spawn_pinned_on">
<parameter type-id="t343" />
<parameter type-id="t16" />
<parameter type-id="t140" />
<parameter type-id="t338" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_worker_serve" elf-symbol-id="wk_worker_serve">
<parameter type-id="t395" />
<parameter type-id="t59" />
<parameter type-id="t28" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_handle_metrics" elf-symbol-id="wk_handle_metrics">
<parameter type-id="t329" />
<parameter type-id="t354" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_set_metrics" elf-symbol-id="wk_local_set_metrics">
<parameter type-id="t59" />
<parameter type-id="t354" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_handle_visit_tasks" elf-symbol-id="wk_handle_visit_tasks">
<parameter type-id="t329" />
<parameter type-id="t198" />
<parameter type-id="t28" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_set_visit_tasks" elf-symbol-id="wk_local_set_visit_tasks">
<parameter type-id="t59" />
<parameter type-id="t198" />
<parameter type-id="t28" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_handle_dump" elf-symbol-id="wk_handle_dump">
<parameter type-id="t329" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_local_set_dump" elf-symbol-id="wk_local_set_dump">
<parameter type-id="t59" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_dns_resolve" elf-symbol-id="wk_dns_resolve">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t16" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_dns_reverse" elf-symbol-id="wk_dns_reverse">
<parameter type-id="t329" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_tcp_connect" elf-symbol-id="wk_tcp_connect">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t14" />
<parameter type-id="t261" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_unix_connect" elf-symbol-id="wk_unix_connect">
<parameter type-id="t329" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_unix_pair" elf-symbol-id="wk_unix_pair">
<parameter type-id="t329" />
<parameter type-id="t375" />
<parameter type-id="t375" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_stream_local_address" elf-symbol-id="wk_stream_local_address">
<parameter type-id="t374" />
<parameter type-id="t313" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_stream_peer_address" elf-symbol-id="wk_stream_peer_address">
<parameter type-id="t374" />
<parameter type-id="t313" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_tcp_listen" elf-symbol-id="wk_tcp_listen">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t14" />
<parameter type-id="t261" />
<parameter type-id="t342" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_unix_listen" elf-symbol-id="wk_unix_listen">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t261" />
<parameter type-id="t342" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_listener_accept" elf-symbol-id="wk_listener_accept">
<parameter type-id="t341" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_listener_accept_or_give_up" elf-symbol-id="wk_listener_accept_or_give_up">
<parameter type-id="t341" />
<parameter type-id="t60" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_listener_address" elf-symbol-id="wk_listener_address">
<parameter type-id="t341" />
<parameter type-id="t313" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_listener_retain" elf-symbol-id="wk_listener_retain">
<parameter type-id="t341" />
<return type-id="t341" />
</function-decl>
<function-decl name="wk_listener_release" elf-symbol-id="wk_listener_release">
<parameter type-id="t341" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_listener_close" elf-symbol-id="wk_listener_close">
<parameter type-id="t341" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_notify_new" elf-symbol-id="wk_notify_new">
<parameter type-id="t358" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_notify_retain" elf-symbol-id="wk_notify_retain">
<parameter type-id="t357" />
<return type-id="t357" />
</function-decl>
<function-decl name="wk_notify_release" elf-symbol-id="wk_notify_release">
<parameter type-id="t357" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_notify_one" elf-symbol-id="wk_notify_one">
<parameter type-id="t357" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_notify_all" elf-symbol-id="wk_notify_all">
<parameter type-id="t357" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_notify_wait" elf-symbol-id="wk_notify_wait">
<parameter type-id="t357" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_notify_poll" elf-symbol-id="wk_notify_poll">
<parameter type-id="t357" />
<parameter type-id="t390" />
<parameter type-id="t324" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_notify_leave" elf-symbol-id="wk_notify_leave">
<parameter type-id="t357" />
<parameter type-id="t390" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_oneshot_new" elf-symbol-id="wk_oneshot_new">
<parameter type-id="t360" />
<parameter type-id="t327" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_oneshot_free" elf-symbol-id="wk_oneshot_free">
<parameter type-id="t359" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_oneshot_send" elf-symbol-id="wk_oneshot_send">
<parameter type-id="t359" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_oneshot_fail" elf-symbol-id="wk_oneshot_fail">
<parameter type-id="t359" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_oneshot_is_abandoned" elf-symbol-id="wk_oneshot_is_abandoned">
<parameter type-id="t359" />
<parameter type-id="t21" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_process_spawn" elf-symbol-id="wk_process_spawn">
<parameter type-id="t329" />
<parameter type-id="t238" />
<parameter type-id="t363" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_process_take_stream" elf-symbol-id="wk_process_take_stream">
<parameter type-id="t362" />
<parameter type-id="t123" />
<return type-id="t374" />
</function-decl>
<function-decl name="wk_process_id" elf-symbol-id="wk_process_id">
<parameter type-id="t258" />
<return type-id="t123" />
</function-decl>
<function-decl name="wk_process_wait" elf-symbol-id="wk_process_wait">
<parameter type-id="t362" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_process_kill" elf-symbol-id="wk_process_kill">
<parameter type-id="t362" />
<parameter type-id="t123" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_process_release" elf-symbol-id="wk_process_release">
<parameter type-id="t362" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_process_run" elf-symbol-id="wk_process_run">
<parameter type-id="t329" />
<parameter type-id="t238" />
<parameter type-id="t208" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_io_new" elf-symbol-id="wk_io_new">
<parameter type-id="t329" />
<parameter type-id="t123" />
<parameter type-id="t16" />
<parameter type-id="t16" />
<parameter type-id="t335" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_io_free" elf-symbol-id="wk_io_free">
<parameter type-id="t334" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_io_fd" elf-symbol-id="wk_io_fd">
<parameter type-id="t242" />
<return type-id="t123" />
</function-decl>
<function-decl name="wk_io_poll" elf-symbol-id="wk_io_poll">
<parameter type-id="t334" />
<parameter type-id="t16" />
<parameter type-id="t21" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_io_clear" elf-symbol-id="wk_io_clear">
<parameter type-id="t334" />
<parameter type-id="t16" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_io_forget" elf-symbol-id="wk_io_forget">
<parameter type-id="t334" />
<parameter type-id="t16" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_signal_watch" elf-symbol-id="wk_signal_watch">
<parameter type-id="t329" />
<parameter type-id="t123" />
<parameter type-id="t16" />
<parameter type-id="t371" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_signal_on_delivery" elf-symbol-id="wk_signal_on_delivery">
<parameter type-id="t370" />
<parameter type-id="t224" />
<parameter type-id="t28" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_signal_next" elf-symbol-id="wk_signal_next">
<parameter type-id="t370" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_signal_close" elf-symbol-id="wk_signal_close">
<parameter type-id="t370" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_signal_release" elf-symbol-id="wk_signal_release">
<parameter type-id="t370" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_signal_number" elf-symbol-id="wk_signal_number">
<parameter type-id="t24" />
<return type-id="t123" />
</function-decl>
<function-decl name="wk_signal_name" elf-symbol-id="wk_signal_name">
<parameter type-id="t123" />
<return type-id="t24" />
</function-decl>
<function-decl name="wk_tls_is_supported" elf-symbol-id="wk_tls_is_supported">
<return type-id="t1" />
</function-decl>
<function-decl name="wk_tls_context_new" elf-symbol-id="wk_tls_context_new">
<parameter type-id="t272" />
<parameter type-id="t385" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_tls_context_release" elf-symbol-id="wk_tls_context_release">
<parameter type-id="t384" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_tls_handshake" elf-symbol-id="wk_tls_handshake">
<parameter type-id="t374" />
<parameter type-id="t384" />
<parameter type-id="t24" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_tls_info" elf-symbol-id="wk_tls_info">
<parameter type-id="t374" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_udp_bind" elf-symbol-id="wk_udp_bind">
<parameter type-id="t329" />
<parameter type-id="t24" />
<parameter type-id="t14" />
<parameter type-id="t261" />
<parameter type-id="t388" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_udp_connect" elf-symbol-id="wk_udp_connect">
<parameter type-id="t387" />
<parameter type-id="t24" />
<parameter type-id="t14" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_udp_send" elf-symbol-id="wk_udp_send">
<parameter type-id="t387" />
<parameter type-id="t28" />
<parameter type-id="t26" />
<parameter type-id="t24" />
<parameter type-id="t14" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_udp_recv" elf-symbol-id="wk_udp_recv">
<parameter type-id="t387" />
<parameter type-id="t28" />
<parameter type-id="t26" />
<parameter type-id="t313" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_udp_address" elf-symbol-id="wk_udp_address">
<parameter type-id="t387" />
<parameter type-id="t313" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_udp_retain" elf-symbol-id="wk_udp_retain">
<parameter type-id="t387" />
<return type-id="t387" />
</function-decl>
<function-decl name="wk_udp_release" elf-symbol-id="wk_udp_release">
<parameter type-id="t387" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_udp_close" elf-symbol-id="wk_udp_close">
<parameter type-id="t387" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_lua_open" elf-symbol-id="wk_lua_open">
<parameter type-id="t282" />
<parameter type-id="t253" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_lua_close" elf-symbol-id="wk_lua_close">
<parameter type-id="t282" />
<parameter type-id="t60" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_lua_local_set" elf-symbol-id="wk_lua_local_set">
<parameter type-id="t282" />
<return type-id="t59" />
</function-decl>
<function-decl name="wk_lua_is_stopping" elf-symbol-id="wk_lua_is_stopping">
<parameter type-id="t282" />
<return type-id="t1" />
</function-decl>
<function-decl name="wk_lua_check_slice" elf-symbol-id="wk_lua_check_slice">
<parameter type-id="t282" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_lua_push" elf-symbol-id="wk_lua_push">
<parameter type-id="t282" />
<parameter type-id="t57" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_lua_to_value" elf-symbol-id="wk_lua_to_value">
<parameter type-id="t282" />
<parameter type-id="t11" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_lua_reference" elf-symbol-id="wk_lua_reference">
<parameter type-id="t282" />
<parameter type-id="t11" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_lua_reference_type" elf-symbol-id="wk_lua_reference_type">
<parameter type-id="t57" />
<return type-id="t11" />
</function-decl>
<function-decl name="wk_lua_push_object" elf-symbol-id="wk_lua_push_object">
<parameter type-id="t282" />
<parameter type-id="t389" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_lua_to_object" elf-symbol-id="wk_lua_to_object">
<parameter type-id="t282" />
<parameter type-id="t11" />
<return type-id="t57" />
</function-decl>
<function-decl name="wk_lua_push_function" elf-symbol-id="wk_lua_push_function">
<parameter type-id="t282" />
<parameter type-id="t255" />
<parameter type-id="t11" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_lua_allow_waits" elf-symbol-id="wk_lua_allow_waits">
<parameter type-id="t282" />
<return type-id="t310" />
</function-decl>
<function-decl name="wk_lua_can_wait" elf-symbol-id="wk_lua_can_wait">
<parameter type-id="t282" />
<return type-id="t113" />
</function-decl>
<function-decl name="wk_lua_await" elf-symbol-id="wk_lua_await">
<parameter type-id="t282" />
<parameter type-id="t93" />
<parameter type-id="t66" />
<return type-id="t11" />
</function-decl>
<function-decl name="wk_lua_raise" elf-symbol-id="wk_lua_raise">
<parameter type-id="t282" />
<parameter type-id="t208" />
<return type-id="t11" />
</function-decl>
<function-decl name="wk_lua_call" elf-symbol-id="wk_lua_call">
<parameter type-id="t282" />
<parameter type-id="t11" />
<parameter type-id="t251" />
<return type-id="t93" />
</function-decl>
<function-decl name="wk_lua_context" elf-symbol-id="wk_lua_context">
<parameter type-id="t282" />
<return type-id="t57" />
</function-decl>
<function-decl name="luaopen_wakeful" elf-symbol-id="luaopen_wakeful">
<parameter type-id="t282" />
<return type-id="t11" />
</function-decl>
<function-decl name="uses_constants" elf-symbol-id="uses_constants">
<parameter type-id="t9" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_allocator" elf-symbol-id="uses_wk_allocator">
<parameter type-id="t314" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_host_type" elf-symbol-id="uses_wk_host_type">
<parameter type-id="t331" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_value" elf-symbol-id="uses_wk_value">
<parameter type-id="t389" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_waker" elf-symbol-id="uses_wk_waker">
<parameter type-id="t391" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_waker_vtable" elf-symbol-id="uses_wk_waker_vtable">
<parameter type-id="t392" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_atomic_waker" elf-symbol-id="uses_wk_atomic_waker">
<parameter type-id="t315" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_context" elf-symbol-id="uses_wk_context">
<parameter type-id="t324" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_future_vtable" elf-symbol-id="uses_wk_future_vtable">
<parameter type-id="t328" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_future" elf-symbol-id="uses_wk_future">
<parameter type-id="t327" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_spawn_options" elf-symbol-id="uses_wk_spawn_options">
<parameter type-id="t373" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_task_hooks" elf-symbol-id="uses_wk_task_hooks">
<parameter type-id="t378" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_task_info" elf-symbol-id="uses_wk_task_info">
<parameter type-id="t379" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_job" elf-symbol-id="uses_wk_job">
<parameter type-id="t336" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_park_hooks" elf-symbol-id="uses_wk_park_hooks">
<parameter type-id="t361" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_runtime_config" elf-symbol-id="uses_wk_runtime_config">
<parameter type-id="t367" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_local_set_config" elf-symbol-id="uses_wk_local_set_config">
<parameter type-id="t349" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_waiter" elf-symbol-id="uses_wk_waiter">
<parameter type-id="t390" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_factory" elf-symbol-id="uses_wk_factory">
<parameter type-id="t326" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_tick_report" elf-symbol-id="uses_wk_tick_report">
<parameter type-id="t380" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_local_pool_config" elf-symbol-id="uses_wk_local_pool_config">
<parameter type-id="t345" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_metrics" elf-symbol-id="uses_wk_metrics">
<parameter type-id="t354" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_address" elf-symbol-id="uses_wk_address">
<parameter type-id="t313" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_socket_options" elf-symbol-id="uses_wk_socket_options">
<parameter type-id="t372" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_command" elf-symbol-id="uses_wk_command">
<parameter type-id="t323" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_tls_identity" elf-symbol-id="uses_wk_tls_identity">
<parameter type-id="t386" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_tls_config" elf-symbol-id="uses_wk_tls_config">
<parameter type-id="t383" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_lua_config" elf-symbol-id="uses_wk_lua_config">
<parameter type-id="t352" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_lua_function" elf-symbol-id="uses_wk_lua_function">
<parameter type-id="t353" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_lua_call_options" elf-symbol-id="uses_wk_lua_call_options">
<parameter type-id="t351" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_lua_api" elf-symbol-id="uses_wk_lua_api">
<parameter type-id="t350" />
<return type-id="t310" />
</function-decl>
<function-decl name="uses_wk_python_api" elf-symbol-id="uses_wk_python_api">
<parameter type-id="t364" />
<return type-id="t310" />
</function-decl>
<function-type id="t217">
<parameter type-id="t216" />
<parameter type-id="t57" />
<parameter type-id="t1" />
<return type-id="t216" />
</function-type>
<function-type id="t219">
<parameter type-id="t93" />
<return type-id="t216" />
</function-type>
<function-type id="t220">
<parameter type-id="t93" />
<parameter type-id="t179" />
<parameter type-id="t216" />
<return type-id="t216" />
</function-type>
<function-type id="t218">
<parameter type-id="t57" />
<return type-id="t216" />
</function-type>
<function-type id="t221">
<parameter type-id="t320" />
<return type-id="t216" />
</function-type>
<function-type id="t223">
<parameter type-id="t28" />
<return type-id="t1" />
</function-type>
<function-type id="t225">
<parameter type-id="t28" />
<parameter type-id="t282" />
<parameter type-id="t57" />
<return type-id="t1" />
</function-type>
<function-type id="t226">
<parameter type-id="t28" />
<parameter type-id="t282" />
<parameter type-id="t11" />
<parameter type-id="t389" />
<return type-id="t1" />
</function-type>
<function-type id="t286">
<parameter type-id="t216" />
<parameter type-id="t216" />
<parameter type-id="t16" />
<return type-id="t93" />
</function-type>
<function-type id="t287">
<parameter type-id="t282" />
<return type-id="t93" />
</function-type>
<function-type id="t288">
<parameter type-id="t282" />
<parameter type-id="t11" />
<parameter type-id="t251" />
<return type-id="t93" />
</function-type>
<function-type id="t289">
<parameter type-id="t28" />
<parameter type-id="t28" />
<return type-id="t93" />
</function-type>
<function-type id="t296">
<return type-id="t208" />
</function-type>
<function-type id="t297">
<parameter type-id="t28" />
<return type-id="t21" />
</function-type>
<function-type id="t276">
<parameter type-id="t282" />
<parameter type-id="t11" />
<return type-id="t57" />
</function-type>
<function-type id="t278">
<parameter type-id="t216" />
<parameter type-id="t216" />
<parameter type-id="t16" />
<parameter type-id="t222" />
<parameter type-id="t327" />
<return type-id="t11" />
</function-type>
<function-type id="t279">
<parameter type-id="t216" />
<parameter type-id="t16" />
<parameter type-id="t389" />
<return type-id="t11" />
</function-type>
<function-type id="t280">
<parameter type-id="t76" />
<parameter type-id="t78" />
<return type-id="t11" />
</function-type>
<function-type id="t281">
<parameter type-id="t282" />
<parameter type-id="t57" />
<return type-id="t11" />
</function-type>
<function-type id="t292">
<parameter type-id="t282" />
<parameter type-id="t11" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-type>
<function-type id="t284">
<parameter type-id="t28" />
<parameter type-id="t57" />
<return type-id="t123" />
</function-type>
<function-type id="t290">
<parameter type-id="t28" />
<parameter type-id="t282" />
<parameter type-id="t389" />
<return type-id="t174" />
</function-type>
<function-type id="t293">
<parameter type-id="t28" />
<parameter type-id="t16" />
<parameter type-id="t312" />
<return type-id="t113" />
</function-type>
<function-type id="t294">
<parameter type-id="t28" />
<parameter type-id="t16" />
<parameter type-id="t395" />
<return type-id="t113" />
</function-type>
<function-type id="t291">
<parameter type-id="t28" />
<parameter type-id="t324" />
<parameter type-id="t389" />
<return type-id="t174" />
</function-type>
<function-type id="t295">
<parameter type-id="t28" />
<parameter type-id="t389" />
<return type-id="t113" />
</function-type>
<function-type id="t299">
<parameter type-id="t282" />
<parameter type-id="t255" />
<parameter type-id="t11" />
<return type-id="t310" />
</function-type>
<function-type id="t300">
<parameter type-id="t282" />
<parameter type-id="t57" />
<return type-id="t310" />
</function-type>
<function-type id="t301">
<parameter type-id="t282" />
<parameter type-id="t389" />
<return type-id="t310" />
</function-type>
<function-type id="t302">
<parameter type-id="t28" />
<return type-id="t310" />
</function-type>
<function-type id="t303">
<parameter type-id="t28" />
<parameter type-id="t268" />
<return type-id="t310" />
</function-type>
<function-type id="t304">
<parameter type-id="t28" />
<parameter type-id="t57" />
<return type-id="t310" />
</function-type>
<function-type id="t305">
<parameter type-id="t28" />
<parameter type-id="t16" />
<parameter type-id="t28" />
<return type-id="t310" />
</function-type>
<function-type id="t306">
<parameter type-id="t28" />
<parameter type-id="t92" />
<return type-id="t310" />
</function-type>
<function-type id="t307">
<parameter type-id="t28" />
<parameter type-id="t92" />
<parameter type-id="t57" />
<return type-id="t310" />
</function-type>
<function-type id="t308">
<parameter type-id="t28" />
<parameter type-id="t92" />
<parameter type-id="t113" />
<return type-id="t310" />
</function-type>
<function-type id="t309">
<parameter type-id="t37" />
<parameter type-id="t113" />
<return type-id="t310" />
</function-type>
<function-type id="t311">
<parameter type-id="t26" />
<return type-id="t28" />
</function-type>
<function-type id="t321">
<parameter type-id="t216" />
<return type-id="t320" />
</function-type>
<function-type id="t330">
<return type-id="t329" />
</function-type>
<function-type id="t346">
<parameter type-id="t216" />
<return type-id="t59" />
</function-type>
<function-type id="t347">
<parameter type-id="t282" />
<return type-id="t59" />
</function-type>
</abi-instr>
</abi-corpus>
